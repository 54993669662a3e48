"""Aggregates over sibling joins, with expressions that fail only for rows which a join leaves out."""
from features import Feature
from poisoned_queries import fill_in
from queries import QueryMaker, Select

QUERIES_PER_SCHEMA = 3
IS_POISONED = True
FEATURES = {"reduced": Feature(r"SaltedReduce", 0.1)}
SETTINGS = {"skewsalt.force": ["off"], "skewsalt.debug_reduce": ["on", None]}
SIBLINGS = "JOIN {owners} p ON p.region = o.region WHERE {some_owners}"
OUTLINES = [
    "SELECT sum({poison}), sum(p.id) FROM {owners} o JOIN {facts} f ON f.owner = o.id " + SIBLINGS,
    "SELECT count(DISTINCT {poison}), count(DISTINCT p.id) FROM {owners} o LEFT JOIN {facts} f ON f.owner = o.id "
    + SIBLINGS,
    "SELECT {poison} % 3, sum(p.id) FROM {owners} o JOIN {facts} f ON f.owner = o.id " + SIBLINGS + " GROUP BY 1",
    "SELECT sum(f.risk), sum(p.id) FROM {owners} o LEFT JOIN {view} f ON f.owner = o.id " + SIBLINGS,
    "SELECT count(*), sum(p.id) FROM {owners} o JOIN {facts} f ON f.owner = o.id AND {poison} > 3 " + SIBLINGS,
    "SELECT sum({poison}) FILTER (WHERE {good}), sum(o.id) FROM {facts} f JOIN {owners} o ON o.region = f.amount "
    "WHERE {some_owners}",
    "SELECT sum({poison}), sum(o.id) FROM {facts} f JOIN {owners} o ON o.region = f.amount WHERE {some_owners}",
]


def select(maker: QueryMaker) -> Select:
    return fill_in(maker, OUTLINES)
