"""A CTE that is read by several parts of a query, which filter, join and group its rows."""
from dataclasses import replace

import expressions as ex
from features import Feature
from queries import MAX_JOIN_ROWS, QueryMaker, Select
from schema import Relation

QUERIES_PER_SCHEMA = 12
ANALYZED_SHARE = 1
SETTINGS = {"skewsalt.enable_join": ["off", None, None], "skewsalt.enable_aggregate": ["off", None, None]}
FEATURES = {
    "shared CTE": Feature(r"\(SaltedCte\)", 0.2),
    "parallel writer": Feature(r"\(SaltedCteWrite\)", 0.05),
    "parallel reader": Feature(r"Parallel Custom Scan \(SaltedCteScan\)", 0.05),
}


def select(maker: QueryMaker) -> Select:
    rng = maker.rng
    table = rng.choice(maker.tables)
    inner = table.aliased(next(maker.aliases))
    condition = f" WHERE {ex.condition(rng, inner.columns)}" if maker.chance(0.5) else ""
    kept = replace(table, sql="kept", columns=tuple(replace(column, is_primary_key=False) for column in table.columns))

    def reader() -> Relation:
        return (kept if maker.chance(0.7) else rng.choice(maker.tables)).aliased(next(maker.aliases))

    source = kept.aliased(next(maker.aliases))
    for _ in range(rng.choice([0, 1, 1, 2])):
        source = maker.join(source, reader(), MAX_JOIN_ROWS / 5, may_fail=False)
    columns = rng.sample(list(source.columns), min(len(source.columns), rng.randint(1, 5)))
    body = f"FROM {source.sql}" + (f" WHERE {ex.condition(rng, source.columns)}" if maker.chance(0.5) else "")
    result = maker.subquery(Select(columns, body, source.rows),
                            f"WITH kept AS MATERIALIZED (SELECT * FROM {inner.sql}{condition}) SELECT")
    return maker.projected(result) if maker.chance(0.6) else maker.grouped(result, ["plain"])
