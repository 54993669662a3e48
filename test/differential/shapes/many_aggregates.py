"""Pivots of hundreds of aggregates."""
import datatypes as dt
import expressions as ex
from features import AGGREGATE_OUTPUT, Feature
from queries import QueryMaker, Select
from schema import Value

QUERIES_PER_SCHEMA = 1
FEATURES = {"a hundred aggregates": Feature(AGGREGATE_OUTPUT + r"<> 100\)", 0.3)}


def select(maker: QueryMaker) -> Select:
    rng = maker.rng
    maker.tables = [table for table in maker.tables if table.rows <= 1200] or maker.tables
    source = maker.source(1, 1200)
    number = ex.any_integer(rng, source.columns)
    kinds = rng.choice([["plain"], ["plain"] * 9 + ["distinct", "ordered set"], ["distinct"], ["ordered set"]])
    calls = [ex.aggregate(rng, source.columns, kinds) for _ in range(rng.choice([120, 300, 700]))]
    # Core would evaluate equal calls once.
    outputs = [call if " FILTER " in call.sql else
               Value(f"{call.sql} FILTER (WHERE {number} % 1000 <> {i})", call.type, is_exact=call.is_exact)
               for i, call in enumerate(calls)]
    key = f"{ex.any_integer(rng, source.columns)} % 5"
    return Select([Value(key, dt.INT8), *outputs], f"FROM {source.sql} GROUP BY {key}", 10)
