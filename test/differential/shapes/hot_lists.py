"""Ordered lists over few groups, with settings that have the team sort even a small one."""
import datatypes as dt
import expressions as ex
from features import Feature
from queries import QueryMaker, Select
from schema import Value

QUERIES_PER_SCHEMA = 4
ANALYZED_SHARE = 1
SETTINGS = {"max_parallel_workers_per_gather": ["0", "2", "2", "4", "4"], "min_parallel_table_scan_size": ["0"],
            "parallel_tuple_cost": ["0"], "skewsalt.split_min_size": ["0", "0", "8kB"]}
FEATURES = {"split into ranges": Feature(r"Splits: [1-9]", 0.1)}


def ordered_list(maker: QueryMaker, columns: tuple[Value, ...]) -> Value:
    rng = maker.rng
    x = ex.printable(ex.any_value(rng, columns), sortable=True)
    order = ", ".join(key + rng.choice(["", " DESC", " NULLS FIRST"])
                      for key in [ex.any_integer(rng, columns)] * maker.chance(0.5) + [x])
    call = rng.choice([f"array_agg({x}::text ORDER BY {order})", f"string_agg({x}::text, ',' ORDER BY {order})"])
    return Value(f"md5({call}::text)", dt.ARRAY)


def select(maker: QueryMaker) -> Select:
    rng = maker.rng
    source = max(maker.table(), maker.table(), key=lambda table: table.rows)
    # The keys are not shown, as a group may show any of its equal values.
    keys = ", ".join(key.sql for key in maker.some_values(source.columns, [0, 1, 1, 1, 2]))
    outputs = [ordered_list(maker, tuple(source.columns)) for _ in range(rng.choice([1, 1, 2]))]
    outputs += [ex.aggregate(rng, source.columns, ["distinct", "ordered set", "final"])] * maker.chance(0.3)
    grouping = rng.choice([f" GROUP BY {keys}"] * 4 + [f" GROUP BY ROLLUP ({keys})"]) if keys else ""
    return Select(outputs, f"FROM {source.sql}{grouping}", 2 * source.rows)
