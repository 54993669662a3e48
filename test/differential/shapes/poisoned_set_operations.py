"""Set operations with a side or a column that core has no need to compute."""
from features import Feature
from poisoned_queries import fill_in
from queries import QueryMaker, Select

QUERIES_PER_SCHEMA = 6
IS_POISONED = True
FEATURES = {"salted": Feature(r"Salted", 0.1)}
OUTLINES = [
    "SELECT o.id, 1 FROM {owners} o WHERE o.state = 7 EXCEPT SELECT {poison}, 1 FROM {facts} f",
    "SELECT o.id, 1 FROM {owners} o WHERE o.state = 7 EXCEPT ALL SELECT f.risk, 1 FROM {view} f",
    "SELECT o.id, 1 FROM {owners} o WHERE o.state = 7 INTERSECT SELECT f.risk, 1 FROM {view} f",
    "SELECT f.risk, 1 FROM {view} f INTERSECT ALL SELECT o.id, 1 FROM {owners} o WHERE o.state = 7",
    "SELECT f.owner, f.risk FROM {view} f WHERE {good} UNION SELECT o.id, o.region FROM {owners} o",
    "SELECT * FROM (SELECT f.owner, f.risk FROM {view} f UNION SELECT o.id, o.region FROM {owners} o) u "
    "WHERE u.owner < 100",
    "SELECT f.owner, {poison} FROM (SELECT * FROM {facts} EXCEPT SELECT * FROM {facts} WHERE is_bad) f",
    "SELECT f.id, 1 FROM (SELECT * FROM {facts} INTERSECT SELECT * FROM {facts} f WHERE {good}) f WHERE {poison} > 3",
    "WITH c AS (SELECT * FROM {view} f) SELECT owner, risk FROM c WHERE id < 50 UNION SELECT owner, risk FROM c "
    "WHERE id < 90",
]


def select(maker: QueryMaker) -> Select:
    return fill_in(maker, OUTLINES)
