"""Subqueries that fail only for keys which nobody asks about, and NOT IN over such values."""
from features import Feature
from poisoned_queries import fill_in
from queries import QueryMaker, Select

QUERIES_PER_SCHEMA = 6
IS_POISONED = True
FEATURES = {"cached": Feature(r"SaltedSubquery", 0.2)}
OUTLINES = [
    "SELECT o.id, (SELECT sum({poison}) FROM {facts} f WHERE f.owner = o.id) FROM {owners} o WHERE o.region < 2",
    "SELECT o.id, (SELECT max(f.risk) FROM {view} f WHERE f.owner = o.id) FROM {owners} o WHERE o.region < 2",
    "SELECT o.id, (SELECT count(*) FROM {facts} f WHERE f.owner = o.id AND {poison} > 3) FROM {owners} o "
    "WHERE o.region < 2",
    "SELECT o.id, 1 FROM {owners} o WHERE o.region < 2 "
    "AND o.id < (SELECT sum(f.risk) FROM {view} f WHERE f.owner = o.id)",
    "SELECT f.id, 1 FROM {view} f WHERE f.id % 100 = 0 "
    "AND 0 < (SELECT count(*) FROM {owners} o WHERE o.id = f.owner) AND f.risk + (SELECT 0) + f.id > 3",
    "SELECT count(*), sum(CASE WHEN {good} THEN (SELECT count(*) FROM {owners} o WHERE o.id = {poison}) END) "
    "FROM {facts} f WHERE f.id < 1500",
    "SELECT count(*), 1 FROM {view} f WHERE {good} AND f.risk NOT IN (SELECT o.id FROM {owners} o WHERE {some_owners})",
    "SELECT count(*), 1 FROM {view} f WHERE f.risk NOT IN (SELECT o.id FROM {owners} o WHERE o.state = 7)",
    "SELECT count(*), 1 FROM {owners} o WHERE {some_owners} AND o.region NOT IN (SELECT f.risk FROM {view} f)",
    "SELECT count(*), 1 FROM {owners} o WHERE o.id = 2 AND o.id NOT IN (SELECT {poison} FROM {facts} f)",
    "SELECT count(*), 1 FROM {view} f WHERE f.is_bad::int NOT IN (SELECT o.state + 1 FROM {owners} o) AND f.risk > 3",
    "SELECT count(*), 1 FROM {view} f WHERE (f.owner, f.risk) IN (SELECT o.id, o.region FROM {owners} o) OR f.id < 0",
]


def select(maker: QueryMaker) -> Select:
    return fill_in(maker, OUTLINES)
