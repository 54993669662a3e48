"""DISTINCT, groupings and joins over grouping sets, whose keys are NULL where their table's are not."""
from dataclasses import replace

import datatypes as dt
import expressions as ex
from features import Feature
from queries import MAX_PRINTED_ROWS, QueryMaker, Select
from schema import Value

QUERIES_PER_SCHEMA = 5
FEATURES = {"under a salted node": Feature(r"Custom Scan \(Salted[\s\S]*(Group Key: \(\)|Hash Key|Grouping Sets)", 0.3)}


def select(maker: QueryMaker) -> Select:
    rng = maker.rng
    source = maker.source(rng.choice([1, 1, 2]), MAX_PRINTED_ROWS)
    a, b = rng.sample(source.columns, 2) if len(source.columns) > 1 else source.columns * 2
    sets = rng.choice(["ROLLUP ({0}, {1})", "CUBE ({0}, {1})", "GROUPING SETS ({0}, {1}, (), {0})",
                       "{0}, ROLLUP ({1})"]).format(a.sql, b.sql)
    outputs = [replace(key, is_exact=False, top_share=1) for key in rng.choice([[a], [b], [a, b]])]
    outputs += rng.choice([[], [Value(f"grouping({a.sql}, {b.sql})", dt.INT4)],
                           [replace(ex.aggregate(rng, source.columns, ["plain"]), is_exact=False)]])
    grouped = Select(outputs, f"FROM {source.sql} GROUP BY {sets}", 4 * source.rows + 1)
    match rng.choice(["distinct", "grouped", "joined"]):
        case "distinct":
            rows = maker.subquery(grouped, "SELECT DISTINCT")
            return Select(list(rows.columns), f"FROM {rows.sql}", rows.rows)
        case "grouped":
            return maker.grouped(maker.subquery(grouped), ["plain", "distinct"])
        case _:
            return maker.projected(maker.join(maker.subquery(grouped), maker.table(), MAX_PRINTED_ROWS, False))
