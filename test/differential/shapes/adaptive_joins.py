"""Nested loops that change to a hash join after any number of outer rows."""
from features import Feature
from queries import MAX_PRINTED_ROWS, QueryMaker, Select

QUERIES_PER_SCHEMA = 12
MAY_FAIL = True
MAX_TABLE_ROWS = 1500
ANALYZED_SHARE = 1
SETTINGS = {
    "skewsalt.debug_loop_rows": [0, 1, 2, 3, 5, 6, 21, 22, 64, 100, 341, 1000],
    "enable_hashjoin": ["off"],
    "enable_mergejoin": ["off"],
}
FEATURES = {
    "AdaptiveJoin": Feature(r"\(AdaptiveJoin\)", 0.3),
    "in parallel": Feature(r"Parallel Custom Scan \(AdaptiveJoin", 0.03, since=18),
    "changed its method": Feature(r"Nested Loop, then Hash", 0.15),
    "kept its method": Feature(r"Method: Nested Loop\n", 0.03),
}


def select(maker: QueryMaker) -> Select:
    # A loop that cannot change its method tries every pair, so the tables must be small.
    limit = max(MAX_TABLE_ROWS, min(table.rows for table in maker.tables))
    maker.tables = [table for table in maker.tables if table.rows <= limit]
    # Core's loop may try a condition on pairs that a hash join never sees, so only the outputs may fail.
    may_fail, maker.may_fail = maker.may_fail, False
    source = maker.source(maker.rng.choice([2, 2, 2, 2, 2, 3]), MAX_PRINTED_ROWS)
    maker.may_fail = may_fail
    return maker.projected(source) if maker.chance(0.7) else maker.grouped(source, maker.aggregate_kinds())
