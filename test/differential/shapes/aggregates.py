"""Groupings of one table, DISTINCT, and groupings of groupings."""
from features import AGGREGATE_OUTPUT, SPILLED, Feature
from queries import MAX_JOIN_ROWS, QueryMaker, Select

QUERIES_PER_SCHEMA = 30
MAY_FAIL = True
FEATURES = {
    "SaltedAggregate": Feature(r"\(SaltedAggregate\)", 0.6),
    "chosen unforced": Feature(r"\(SaltedAggregate\)", 0.05, is_unforced=True),
    "in parallel": Feature(r"Parallel Custom Scan \(SaltedAggregate", 0.15),
    "combined aggregate": Feature(AGGREGATE_OUTPUT + r"(count|sum|avg|min|max)\((?!DISTINCT)", 0.2),
    "DISTINCT aggregate": Feature(AGGREGATE_OUTPUT + r"(count|sum|avg)\(DISTINCT", 0.06),
    "percentile": Feature(AGGREGATE_OUTPUT + r"percentile_", 0.04),
    "mode": Feature(AGGREGATE_OUTPUT + r"mode\(\)", 0.01),
    "sorted aggregate": Feature(AGGREGATE_OUTPUT + r"(array_agg|string_agg|rank|uncombined_xor)\(", 0.01),
    "spilled": Feature(SPILLED, 0.005),
}


def select(maker: QueryMaker) -> Select:
    tables = maker.rng.choice([1, 1, 1, 1, 2, 2, 3])
    match maker.rng.choices(["grouped", "distinct", "nested"], [6, 1, 1])[0]:
        case "grouped":
            return maker.grouped(maker.source(1, MAX_JOIN_ROWS), maker.aggregate_kinds())
        case "distinct":
            return maker.distinct(maker.source(tables, MAX_JOIN_ROWS))
        case _:
            maker.may_fail = False
            inner = maker.grouped(maker.source(tables, MAX_JOIN_ROWS), ["plain", "plain", "distinct"])
            return maker.grouped(maker.subquery(inner), ["plain", "distinct"])
