"""Joins of two to four tables, printed or grouped."""
from features import JOIN_OUTPUT, SPILLED, Feature
from queries import MAX_JOIN_ROWS, MAX_PRINTED_ROWS, QueryMaker, Select

QUERIES_PER_SCHEMA = 40
MAY_FAIL = True
FEATURES = {
    "SaltedJoin": Feature(r"\(SaltedJoin\)", 0.5),
    "chosen unforced": Feature(r"\(SaltedJoin\)", 0.03, is_unforced=True),
    "in parallel": Feature(r"Parallel Custom Scan \(SaltedJoin", 0.15),
    "SaltedExchange": Feature(r"\(SaltedExchange\)", 0.002),
    "inner join": Feature(r"Join Type: Inner", 0.1),
    "left join": Feature(r"Join Type: Left", 0.04),
    "right join": Feature(r"Join Type: Right\n", 0.04),
    "full join": Feature(r"Join Type: Full", 0.04),
    "semi join": Feature(r"Join Type: Semi", 0.005),
    "anti join": Feature(r"Join Type: Anti", 0.005),
    "right semi join": Feature(r"Join Type: Right Semi", 0.002, since=18),
    "right anti join": Feature(r"Join Type: Right Anti", 0.002, since=16),
    "placeholder": Feature(JOIN_OUTPUT + r"\((1|COALESCE\(.*, 77\))\)", 0.005),
    "spilled": Feature(SPILLED, 0.01),
    "split": Feature(r"Splits: [1-9]", 0.002),
}


def select(maker: QueryMaker) -> Select:
    tables = maker.rng.choice([2, 2, 2, 2, 3, 3, 4])
    if maker.chance(0.55):
        return maker.projected(maker.source(tables, MAX_PRINTED_ROWS))
    return maker.grouped(maker.source(tables, MAX_JOIN_ROWS), maker.aggregate_kinds())
