"""Expressions that fail only for rows, groups and partitions that come after a LIMIT."""
from features import Feature
from poisoned_queries import fill_in
from queries import QueryMaker, Select

QUERIES_PER_SCHEMA = 6
IS_POISONED = True
FEATURES = {"salted": Feature(r"Salted", 0.05)}
OUTLINES = [
    "SELECT f.id, {poison} FROM {facts} f ORDER BY f.id LIMIT 20",
    "SELECT f.id, f.risk FROM {view} f WHERE f.risk >= 0 ORDER BY f.id LIMIT 20",
    "SELECT f.owner, sum({poison}) FROM {facts} f GROUP BY 1 ORDER BY 1 LIMIT 5",
    "SELECT f.owner, count(DISTINCT f.risk) FROM {view} f GROUP BY 1 ORDER BY 1 LIMIT 5",
    "SELECT f.owner, 100 / min(f.divisor) FROM {facts} f GROUP BY 1 ORDER BY 1 LIMIT 5",
    "SELECT f.owner, count(*) FROM {facts} f GROUP BY 1 HAVING 100 / min(f.divisor) > 0 ORDER BY 1 LIMIT 5",
    "SELECT f.id, sum(f.risk) OVER (ORDER BY f.id) FROM {view} f ORDER BY f.id LIMIT 20",
    "SELECT f.id, sum(f.risk) OVER (PARTITION BY f.owner) FROM {view} f ORDER BY f.owner, f.id LIMIT 5",
    "SELECT id, total FROM (SELECT f.id, f.owner, sum(f.risk) OVER (PARTITION BY f.owner ORDER BY f.id) AS total "
    "FROM {view} f) w ORDER BY owner, id LIMIT 5",
    "SELECT count(*), 1 FROM (SELECT sum({poison}) OVER (PARTITION BY f.owner) AS total FROM {facts} f LIMIT 5) w "
    "WHERE total IS NOT NULL",
    "SELECT f.owner, first_value({poison}) OVER (ORDER BY f.id) FROM {facts} f",
    "SELECT DISTINCT ON (f.owner) f.owner, f.risk FROM {view} f ORDER BY f.owner, f.id LIMIT 5",
    "SELECT f.id, o.region FROM {view} f JOIN {owners} o ON o.id = f.risk ORDER BY f.id LIMIT 20",
    "SELECT count(*), 1 FROM (SELECT FROM {view} f JOIN {owners} o ON o.id = f.owner WHERE f.risk >= 0 LIMIT 20) j",
    "SELECT 1, 1 WHERE EXISTS (SELECT FROM {view} f JOIN {owners} o ON o.id = f.risk)",
]


def select(maker: QueryMaker) -> Select:
    return fill_in(maker, OUTLINES)
