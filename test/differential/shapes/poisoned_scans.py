"""Expressions that fail only for rows which an earlier condition, a CASE or a FILTER leaves out."""
from features import Feature
from poisoned_queries import fill_in
from queries import QueryMaker, Select

QUERIES_PER_SCHEMA = 6
IS_POISONED = True
FEATURES = {"batched": Feature(r"SaltedAggregate", 0.5)}
OUTLINES = [
    "SELECT f.owner, count(*) FROM {facts} f WHERE {good} AND {poison} > 40 GROUP BY 1",
    "SELECT f.owner, sum(f.risk) FROM {view} f WHERE {good} AND f.risk > 3 AND f.amount = 2 GROUP BY 1",
    "SELECT f.owner, count(*) FROM {facts} f WHERE NOT ({good}) OR {poison} > 3 GROUP BY 1",
    "SELECT f.amount, sum(CASE WHEN {good} THEN {poison} ELSE 0 END) FROM {facts} f GROUP BY 1",
    "SELECT f.amount, sum(f.risk) FILTER (WHERE {good}) FROM {view} f GROUP BY 1",
    "SELECT f.amount, count(DISTINCT f.risk) FILTER (WHERE {good}) FROM {view} f GROUP BY 1",
    "SELECT CASE WHEN {good} THEN f.risk END, count(*) FROM {view} f GROUP BY 1",
    "SELECT f.owner, 100 / min(f.divisor) FROM {facts} f GROUP BY 1 HAVING min(f.divisor) > 0",
    "SELECT DISTINCT f.owner, sum(f.risk) FILTER (WHERE {good}) OVER (PARTITION BY f.owner) FROM {view} f",
    "SELECT f.owner, count(*) FROM (SELECT * FROM {facts} f WHERE {good} OFFSET 0) f WHERE {poison} > 3 GROUP BY 1",
]


def select(maker: QueryMaker) -> Select:
    return fill_in(maker, OUTLINES)
