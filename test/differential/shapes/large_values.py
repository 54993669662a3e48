"""Keys, arguments and aggregate states that are large, or expanded objects, and were never stored."""
from dataclasses import replace

import datatypes as dt
import expressions as ex
from features import AGGREGATE_OUTPUT, Feature
from queries import MAX_PRINTED_ROWS, QueryMaker, Select
from schema import Value

QUERIES_PER_SCHEMA = 5
FEATURES = {
    "expanded value": Feature(r"Custom Scan \(Salted[\s\S]*expanded\(", 0.3),
    "large value": Feature(r"Custom Scan \(Salted[\s\S]*repeat\(md5", 0.3),
    "expanded state": Feature(AGGREGATE_OUTPUT + r"collected\(", 0.1),
}


def select(maker: QueryMaker) -> Select:
    rng = maker.rng
    table = maker.table()
    row, number = f"{table.columns[0].alias}.id", ex.any_integer(rng, table.columns)
    # Few rows get a large value, and they may follow a long run of small ones.
    is_large = rng.choice([f"{row} % 211 = 1", f"{row} BETWEEN {table.rows // 2} AND {table.rows // 2 + 12}"])
    large = Value(f"CASE WHEN {is_large} THEN repeat(md5(({row} % 7)::text), {rng.choice([300, 3000, 12000])}) "
                  f"ELSE ({row} % 90)::text END", dt.TOASTED_TEXT, 0.02)
    expanded = Value(f"expanded(({number} % 40)::int4)", dt.ARRAY)
    outputs = [large, expanded, *maker.some_values(table.columns, [1, 2])]
    source = maker.subquery(Select(outputs, f"FROM {table.sql}", table.rows), suffix=rng.choice(["", " OFFSET 0"]))
    own = source.columns
    if maker.chance(0.3):
        source = maker.join(source, maker.table(), MAX_PRINTED_ROWS / 10, may_fail=False)
    grouped = maker.grouped(replace(source, columns=own), rng.choice([["plain"], ["plain", "distinct", "ordered set"]]))
    states = [Value(f"collected(({ex.any_integer(rng, source.columns)} % 9)::int4)", dt.INT4),
              Value(f"greatest_text({own[0].sql})", dt.TEXT), Value(f"max({own[1].sql})", dt.ARRAY)]
    return replace(grouped, outputs=grouped.outputs + rng.sample(states, 2))
