"""Expressions that fail only for rows which a join leaves out."""
from features import Feature
from poisoned_queries import fill_in
from queries import QueryMaker, Select

QUERIES_PER_SCHEMA = 6
IS_POISONED = True
FEATURES = {"joined": Feature(r"SaltedJoin", 0.05)}
# Forcing asks for a join in place of a nested loop, whatever rows the loop would pass over.
SETTINGS = {"skewsalt.force": ["off"]}
OUTLINES = [
    "SELECT count(*), sum(f.id) FROM {owners} o JOIN {facts} f ON f.owner = o.id WHERE {some_owners} AND {poison} > 3",
    "SELECT count(*), sum(f.id) FROM {owners} o JOIN {view} f ON f.owner = o.id WHERE {some_owners} AND f.risk > 3",
    "SELECT count(*), sum(f.risk) FROM {owners} o JOIN {view} f ON f.owner = o.id WHERE {some_owners}",
    "SELECT count(*), sum(f.risk) FROM {owners} o LEFT JOIN {view} f ON f.owner = o.id WHERE {some_owners}",
    "SELECT o.region, sum({poison}) FROM {owners} o JOIN {facts} f ON f.owner = o.id WHERE {some_owners} GROUP BY 1",
    "SELECT count(*), count(f.id) FROM {owners} o LEFT JOIN {facts} f ON f.owner = o.id AND {poison} > 3 "
    "WHERE {some_owners}",
    "SELECT count(*), sum(f.id) FROM {owners} o JOIN {facts} f ON f.owner = o.id AND {poison} = o.region "
    "WHERE {some_owners}",
    "SELECT count(*), sum(f.id) FROM {owners} o JOIN {facts} f ON f.owner = o.id AND {poison} > o.region "
    "WHERE {some_owners}",
    "SELECT count(*), sum(f.id) FROM {owners} o JOIN {facts} f ON f.owner = o.id AND f.amount <= o.region "
    "AND {poison} > o.region",
    "SELECT count(*), sum(p.id) FROM {owners} o JOIN {facts} f ON f.owner = o.id JOIN {owners} p ON p.id = {poison} "
    "WHERE {some_owners}",
    "SELECT o.id, 1 FROM {owners} o WHERE {some_owners} "
    "AND EXISTS (SELECT FROM {facts} f WHERE f.owner = o.id AND {poison} > 3)",
    "SELECT o.id, 1 FROM {owners} o WHERE {some_owners} "
    "AND NOT EXISTS (SELECT FROM {view} f WHERE f.owner = o.id AND f.risk > 3)",
    "SELECT o.id, g.total FROM {owners} o "
    "JOIN (SELECT f.owner, sum({poison}) AS total FROM {facts} f GROUP BY 1) g ON g.owner = o.id WHERE {some_owners}",
]


def select(maker: QueryMaker) -> Select:
    return fill_in(maker, OUTLINES)
