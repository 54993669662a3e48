"""Aggregates over a join of which one side gives few columns, so that it has duplicate rows."""
from dataclasses import replace

import datatypes as dt
import expressions as ex
from features import Feature
from queries import MAX_JOIN_ROWS, QueryMaker, Select

QUERIES_PER_SCHEMA = 12
FEATURES = {"weighted rows": Feature(r"Row Weight: ", 0.02)}


def select(maker: QueryMaker) -> Select:
    rng = maker.rng
    repeated = max(maker.table(), maker.table(), key=lambda table: table.rows)
    common = [column for column in ex.of_family(repeated.columns, dt.INTEGERS + dt.TEXTS)
              if column.top_share >= 0.01] or list(repeated.columns)
    repeated = replace(repeated, columns=tuple(rng.choices(common, k=rng.choice([1, 1, 2]))))
    left, right = rng.sample([repeated, maker.join_input()], 2)
    source = maker.join(left, right, 2 * MAX_JOIN_ROWS, may_fail=False, is_dense=True)
    return maker.grouped(source, rng.choice([["plain"], ["plain"], ["plain", "distinct", "ordered set"]]))
