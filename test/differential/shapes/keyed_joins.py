"""Joins in the place of nested loops, which look up any number of keys in an index."""
from features import Feature
from queries import MAX_PRINTED_ROWS, QueryMaker, Select

QUERIES_PER_SCHEMA = 12
MAY_FAIL = True
MAX_TABLE_ROWS = 1500
ANALYZED_SHARE = 1
SETTINGS = {
    "skewsalt.debug_loop_rows": [0, 5, 100, 1000, 10000, 10000],
    "enable_hashjoin": ["off"],
    "enable_mergejoin": ["off"],
}
FEATURES = {
    "SaltedJoin": Feature(r"\(SaltedJoin\)", 0.3),
    "in parallel": Feature(r"Parallel Custom Scan \(SaltedJoin", 0.03, since=18),
    "by index": Feature(r"Probe Method: Index", 0.03),
    "whole table": Feature(r"Probe Method: .*Whole Table", 0.01),
}


def select(maker: QueryMaker) -> Select:
    # A loop that stays tries every pair, so the tables must be small.
    limit = max(MAX_TABLE_ROWS, min(table.rows for table in maker.tables))
    maker.tables = [table for table in maker.tables if table.rows <= limit]
    # Core's loop may try a condition on pairs that a hash join never sees, so only the outputs may fail.
    may_fail, maker.may_fail = maker.may_fail, False
    source = maker.source(maker.rng.choice([2, 2, 2, 2, 2, 3]), MAX_PRINTED_ROWS)
    maker.may_fail = may_fail
    return maker.projected(source) if maker.chance(0.7) else maker.grouped(source, maker.aggregate_kinds())
