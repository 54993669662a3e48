"""Tables with rows on which some expressions fail, for queries that keep those rows from them.

A bad row of FACTS belongs to no row of OWNERS, and comes late in the order of id and of owner.
"""
from random import Random

FACTS = "t5"
OWNERS = "t6"
OWNER_COUNT = 400
FIRST_BAD_ID = 700
# Each is an integer, and fails for just the bad rows of {0}.
POISONS = [
    "100 / {0}.divisor",
    "{0}.digits::int",
    "({0}.big + 1) % 50",
    "({0}.big * 2) % 50",
    "(100.0 / {0}.divisor)::int",
    "extract(month FROM date_trunc('month', {0}.at))",
    "CASE WHEN {0}.is_bad THEN current_setting('search_path')::int ELSE {0}.amount END",
    "CASE WHEN {0}.is_bad THEN extract(fortnight FROM {0}.at) ELSE {0}.amount END",
    "CASE WHEN {0}.is_bad THEN ({0}.id = ANY (current_setting('search_path')::int[]))::int ELSE {0}.amount END",
    "coalesce(nullif({0}.divisor, 0), current_setting('search_path')::int)",
]
# The parameter is 0 in one run.
PARAMETER_POISON = "CASE WHEN {0}.is_bad THEN 100 / {1} ELSE {0}.amount END"


def poison(rng: Random, alias: str, parameter: str | None) -> str:
    choice = PARAMETER_POISON if parameter and rng.random() < 0.5 else rng.choice(POISONS)
    return f"({choice.format(alias, parameter)})"


def poisoned_tables(rng: Random) -> list[str]:
    rows = rng.choice([3000, 12000, 24000])
    hot_share = rng.choice([0, 30, 80])
    return [
        f"CREATE TABLE {FACTS} WITH (autovacuum_enabled = off) AS SELECT i AS id, is_bad, i % 13 AS amount, "
        f"CASE WHEN is_bad THEN {OWNER_COUNT} + 50 WHEN i % 100 < {hot_share} THEN 1 "
        f"ELSE i % {OWNER_COUNT} END AS owner, "
        "CASE WHEN is_bad THEN 0 ELSE 1 + i % 7 END AS divisor, "
        "CASE WHEN is_bad THEN 'n/a' ELSE (i % 97)::text END AS digits, "
        "CASE WHEN is_bad THEN 2147483647 ELSE i END AS big, "
        "CASE WHEN is_bad THEN timestamp '4714-11-24 BC' ELSE timestamp '2020-01-01' + i * interval '1h' END AS at "
        f"FROM generate_series(1, {rows}) i, LATERAL (SELECT i % {FIRST_BAD_ID} = 0) b (is_bad)",
        f"CREATE TABLE {OWNERS} WITH (autovacuum_enabled = off) AS "
        f"SELECT i AS id, i % 20 AS region, 0 AS state FROM generate_series(0, {OWNER_COUNT - 1}) i",
        *(f"CREATE INDEX ON {index}" for index in (f"{FACTS} (owner, id)", f"{FACTS} (id)", f"{OWNERS} (id)")
          if rng.random() < 0.7),
        f"{rng.choice(['ANALYZE', 'VACUUM ANALYZE'])} {FACTS}",
        f"ANALYZE {OWNERS}",
    ]
