"""Groupings over a tree of joins whose rows multiply, with aggregates that read different branches."""
from dataclasses import replace

import datatypes as dt
import expressions as ex
from features import Feature
from queries import MAX_JOIN_ROWS, QueryMaker, Select
from schema import Relation

QUERIES_PER_SCHEMA = 20
MAY_FAIL = True
SETTINGS = {"skewsalt.debug_reduce": ["on"] * 5 + [None]}
FEATURES = {
    "dropped duplicates": Feature(r"Duplicates: dropped", 0.3),
    "followers": Feature(r"Duplicates: unpaired", 0.2),
    "followers on both sides": Feature(r"Hash Cond: .*bool_or\(\*\)", 0.05),
    "several weights": Feature(r"Row Weights: .*\)\), \(", 0.03),
    "padded weights": Feature(r"Row Weights: .*COALESCE", 0.1),
    "in parallel": Feature(r"Parallel Custom Scan \(SaltedReduce", 0.1),
}


def branch(maker: QueryMaker) -> Relation:
    """Often it has only columns with common values, or no row at all."""
    table = maker.join_input()
    common = [column for column in ex.of_family(table.columns, dt.INTEGERS + dt.TEXTS) if column.top_share >= 0.01]
    if common and maker.chance(0.4):
        table = replace(table, columns=tuple(maker.rng.choices(common, k=3)))
    if maker.chance(0.05):
        outputs = maker.some_values(table.columns, [3])
        return maker.subquery(Select(outputs, f"FROM {table.sql} WHERE length({outputs[0].sql}::text) < 0", 1))
    return table


def tree(maker: QueryMaker, size: int) -> Relation:
    if size == 1:
        return branch(maker)
    on_left = maker.rng.randrange(1, size)
    return maker.join(tree(maker, on_left), tree(maker, size - on_left), 2 * MAX_JOIN_ROWS, may_fail=False,
                      is_dense=True)


def select(maker: QueryMaker) -> Select:
    rng = maker.rng
    source = tree(maker, rng.choice([2, 3, 3, 4, 5]))
    conditions = maker.semi_join(source) if maker.chance(0.25) else []
    conditions += [ex.condition(rng, source.columns)] * maker.chance(0.15)
    if conditions:
        source = replace(source, sql=f"{source.sql} WHERE {' AND '.join(conditions)}")
    if maker.chance(0.1):
        return maker.distinct(source)

    kinds = maker.aggregate_kinds()
    query = maker.grouped(source, kinds)
    others = [ex.aggregate(rng, ex.beside(source.columns, rng.choice(source.columns)), kinds)
              for _ in range(rng.choice([0, 2, 3, 5]))]
    body = query.body
    if " GROUP BY " in body[len(source.sql):] and maker.chance(0.1):
        keys = ", ".join(key.sql for key in maker.some_values(source.columns, [1, 2]))
        return Select(others or [ex.aggregate(rng, source.columns, kinds)],
                      f"FROM {source.sql} GROUP BY CUBE ({keys})", source.rows)
    return Select(query.outputs + others, body, query.rows)
