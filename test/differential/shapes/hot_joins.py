"""Joins on the keys with the most matches, in too little memory to keep a hot key's rows."""
from features import SPILLED, Feature
from queries import MAX_JOIN_ROWS, QueryMaker, Select

QUERIES_PER_SCHEMA = 6
ANALYZED_SHARE = 1
SETTINGS = {"work_mem": ["64kB"], "skewsalt.adaptive": [None], "skewsalt.salt_buckets": ["7", "16", "1024"]}
FEATURES = {
    # A key that is consumed as it is read has a salt for each participant, of which there are at most five.
    "hot key in tiles": Feature(r"Observed Hot Build Keys: .*, ([6-9]|\d\d+) salts\)", 0.03),
    "spilled": Feature(SPILLED, 0.1),
}


def select(maker: QueryMaker) -> Select:
    left, right = (max(maker.table(), maker.table(), key=lambda table: table.rows) for _ in range(2))
    source = maker.join(left, right, 2 * MAX_JOIN_ROWS, may_fail=False, is_dense=True)
    # The fence keeps the join's rows whole, so that neither side is counted before it.
    fenced = maker.subquery(Select(maker.some_values(source.columns, [6]), f"FROM {source.sql}", source.rows),
                            suffix=" OFFSET 0")
    return maker.grouped(fenced, ["plain"])
