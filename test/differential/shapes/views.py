"""Groupings and joins that reach their tables, most of them partitioned, through views."""
from dataclasses import replace

import expressions as ex
from features import Feature
from queries import QueryMaker, Select
from schema import Relation
from shapes import aggregates, joins

QUERIES_PER_SCHEMA = 8
ANALYZED_SHARE = 0.5
FEATURES = {
    "any salted node": Feature(r"Custom Scan \(Salted", 0.5),
    "over partitions": Feature(r"Custom Scan \(Salted[\s\S]* on differential\.t\d_\d", 0.2),
    "chosen unforced": Feature(r"Custom Scan \(Salted", 0.03, is_unforced=True),
}


def create_view(maker: QueryMaker, table: Relation) -> Relation:
    rng = maker.rng
    name = f"v{rng.randrange(10**9)}"
    names = [column.sql for column in table.columns]
    scan = f"SELECT {', '.join(rng.sample(names, len(names)))} FROM {table.sql}"
    body = rng.choice([scan, scan, f"{scan} WHERE {ex.condition(rng, table.columns)}", f"{scan} OFFSET 0",
                       f"{scan} WHERE id % 2 = 0 UNION ALL {scan} WHERE id % 2 = 1"])
    options = rng.choice(["", "", " WITH (security_barrier)", " WITH (security_invoker)"])
    maker.setup.append(f"CREATE VIEW {name}{options} AS {body}")
    view = Relation(name, tuple(replace(column, is_primary_key=False) for column in table.columns), table.rows,
                    has_ctid=False)
    return create_view(maker, view) if maker.chance(0.3) else view


def select(maker: QueryMaker) -> Select:
    partitioned = [table for table in maker.tables if table.is_partitioned] or maker.tables
    maker.tables = [create_view(maker, maker.rng.choice(tables)) for tables in (partitioned, maker.tables)]
    return maker.rng.choice([aggregates, joins]).select(maker)
