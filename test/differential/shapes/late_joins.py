"""Groupings whose keys include the primary keys of tables that, as a rule, no aggregate reads."""
from dataclasses import replace

import datatypes as dt
import expressions as ex
from features import Feature
from queries import MAX_PRINTED_ROWS, QueryMaker, Select
from schema import Relation, Value

QUERIES_PER_SCHEMA = 20
MAY_FAIL = True
SETTINGS = {"skewsalt.force": ["on"] * 5 + [None]}
FEATURES = {
    "a join above the grouping": Feature(r"(?s)(Join|Nested Loop).*Group Key", 0.15),
}


def keyed_table(maker: QueryMaker) -> tuple[Relation, Value]:
    table = maker.rng.choice([table for table in maker.tables if not table.is_partitioned] or maker.tables)
    if not table.is_partitioned and maker.chance(0.95):
        maker.setup.append(f"ALTER TABLE {table.sql} DROP CONSTRAINT IF EXISTS {table.sql}_pkey, ADD PRIMARY KEY (id)")
    table = table.aliased(next(maker.aliases))
    return table, next(column for column in table.columns if column.sql.endswith(".id"))


def select(maker: QueryMaker) -> Select:
    rng = maker.rng
    source = maker.joins(rng.choice([1, 1, 2]), MAX_PRINTED_ROWS)
    measured = source.columns
    exact = ex.of_family(measured, dt.INTEGERS + dt.TEXTS)
    keys = rng.choices(exact if exact and maker.chance(0.8) else measured, k=rng.choice([1, 2, 3]))
    for _ in range(rng.choice([1, 1, 2])):
        table, key = keyed_table(maker)
        side = replace(source, columns=tuple(keys)) if maker.chance(0.9) else source
        joined = maker.join(*rng.choice([(side, table)] * 3 + [(table, side)]), MAX_PRINTED_ROWS, may_fail=False,
                            is_dense=True)
        if side.sql in joined.sql and table.sql in joined.sql:
            source = replace(joined, columns=source.columns + table.columns)
            keys += [key, *rng.choices(table.columns, k=rng.choice([0, 1, 2]))]

    kinds = maker.aggregate_kinds() if maker.chance(0.3) else ["plain", "distinct"]
    aggregates = [ex.aggregate(rng, measured if maker.chance(0.95) else source.columns, kinds)
                  for _ in range(rng.choice([0, 0, 1, 2]))]
    aggregates += [Value("count(*)", dt.INT8)] * maker.chance(0.7)
    body = f"FROM {source.sql}"
    if maker.chance(0.3):
        body += f" WHERE {ex.condition(rng, rng.choice([keys, source.columns]))}"
    body += f" GROUP BY {', '.join(key.sql for key in keys)}"
    if maker.chance(0.3):
        body += f" HAVING count(*) > {rng.choice([1, 3])} {rng.choice(['AND', 'OR'])} {rng.choice(keys).sql} IS NULL"
    return Select([replace(key, is_exact=False) for key in keys] + aggregates, body, source.rows)
