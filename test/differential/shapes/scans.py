"""Scans with several conditions, through indexes and CTEs, under core's nodes and under joins that filter them."""
from dataclasses import replace

import expressions as ex
from features import Feature
from queries import MAX_JOIN_ROWS, QueryMaker, Select
from schema import Relation

QUERIES_PER_SCHEMA = 12
ANALYZED_SHARE = 1
SETTINGS = {
    "skewsalt.min_scan_rows": ["0"],
    "skewsalt.enable_aggregate": ["off", None],
    "skewsalt.enable_join": ["off", None, None],
    "enable_seqscan": ["off", None, None, None],
    "enable_indexscan": ["off", None],
}
FEATURES = {
    "SaltedScan": Feature(r"\(SaltedScan\)", 0.1),
    "bitmap scan": Feature(r"Custom Scan \(Salted[\s\S]*Bitmap Heap Scan", 0.02),
    "CTE scan": Feature(r"Custom Scan \(Salted[\s\S]*CTE Scan", 0.02),
    "subplan in a filter": Feature(r"Custom Scan \(Salted[\s\S]*Filter: .*SubPlan", 0.02),
    "key filter": Feature(r"Rows Removed by Key Filter", 0.03),
}


def where_clause(maker: QueryMaker, table: Relation) -> str:
    rng = maker.rng
    conditions = [ex.condition(rng, table.columns) for _ in range(rng.choice([1, 1, 2, 3]))]
    if maker.chance(0.5):
        conditions.append(f"{table.columns[0].alias}.id {rng.choice('<>')} {rng.randrange(int(table.rows) + 1)}")
    if maker.chance(0.2):
        other = rng.choice(maker.tables).sql
        conditions[0] = f"({conditions[0]} OR {ex.any_integer(rng, table.columns)} IN (SELECT amount FROM {other}))"
    return " AND ".join(conditions)


def filtered_table(maker: QueryMaker) -> Relation:
    stored = maker.rng.choice(maker.tables)
    if maker.chance(0.4):
        maker.setup.append(f"CREATE INDEX ON {stored.sql} (id)")
    if maker.chance(0.15):
        stored = replace(stored, columns=tuple(replace(column, is_primary_key=False) for column in stored.columns))
        table = replace(stored, sql="kept").aliased(next(maker.aliases))
        keyword = f"WITH kept AS MATERIALIZED (TABLE {stored.sql}) SELECT"
    else:
        table, keyword = stored.aliased(next(maker.aliases)), "SELECT"
    body = f"FROM {table.sql} WHERE {where_clause(maker, table)}"
    return maker.subquery(Select(list(table.columns), body, table.rows), keyword)


def select(maker: QueryMaker) -> Select:
    source = filtered_table(maker)
    for _ in range(maker.rng.choice([0, 0, 1, 1, 2])):
        source = maker.join(source, filtered_table(maker), MAX_JOIN_ROWS / 5, may_fail=False)
    return maker.projected(source) if maker.chance(0.3) else maker.grouped(source, ["plain"])
