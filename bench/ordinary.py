"""Makes ordinary queries at random, over the tables of any database.

The joins are those that some given queries make, and the constants come from the statistics, so that both hot and cold
keys turn up. Each query has only one right answer.
"""
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from postgres import Database, walk
from workload import Query

COLUMNS = """
SELECT json_agg(json_build_array(quote_ident(relname), quote_ident(a.attname), typcategory,
    attnum IN (SELECT indkey[0] FROM pg_index WHERE indrelid = c.oid),
    coalesce(most_common_vals::text::text[], '{}'), coalesce(histogram_bounds::text::text[], '{}'))
    ORDER BY relname, attnum)
FROM pg_class c JOIN pg_attribute a ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
    JOIN pg_stats s ON (schemaname, tablename, s.attname) = ('public', relname, a.attname)
WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition
    AND (typcategory IN ('N', 'S', 'D', 'E') OR typname = 'uuid') AND typname NOT LIKE 'float%'
    AND (most_common_vals IS NOT NULL OR histogram_bounds IS NOT NULL)"""
PARTITIONS = "SELECT relname, pg_partition_root(oid) FROM pg_class WHERE relispartition AND relkind = 'r'"


@dataclass(frozen=True)
class Column:
    table: str
    name: str
    category: str  # as in pg_type
    is_indexed: bool
    common_values: list[str]
    other_values: list[str]


@dataclass
class Schema:
    columns: dict[str, list[Column]] = field(default_factory=dict)
    joins: dict[str, list[tuple[Column, Column]]] = field(default_factory=dict)  # by the first column's table


def read_schema(database: Database, examples: list[Query]) -> Schema:
    schema = Schema()
    by_name = {(row[0], row[1]): Column(*row) for row in json.loads("".join(database.run(COLUMNS)))}
    for column in by_name.values():
        schema.columns.setdefault(column.table, []).append(column)
    roots = dict(line.split("|") for line in database.run(PARTITIONS))
    for query in examples:
        plan = database.plan(query.sql.split(";")[0], {"skewsalt.enabled": "off"}, "VERBOSE")
        tables = {node["Alias"]: roots.get(node["Relation Name"], node["Relation Name"])
                  for node in walk(plan) if "Relation Name" in node}
        # A partitioned table's alias appears only with its partitions' numbers.
        tables = {re.sub(r"_\d+$", "", alias): table for alias, table in tables.items()} | tables
        for alias, name, other_alias, other_name in re.findall(r"\((\w+)\.(\w+) = (\w+)\.(\w+)\)", json.dumps(plan)):
            left = by_name.get((tables.get(alias), name))
            right = by_name.get((tables.get(other_alias), other_name))
            if left and right:
                for pair in (left, right), (right, left):
                    if pair not in schema.joins.setdefault(pair[0].table, []):
                        schema.joins[pair[0].table].append(pair)
    return schema


class Writer:
    """Writes one query. Its tables are t0, t1 and so on, and a subquery's is s."""

    def __init__(self, schema: Schema, random: Random) -> None:
        self.schema = schema
        self.random = random
        self.tables = {"t0": random.choice(sorted(schema.joins))}
        self.source = f"{self.tables['t0']} t0"
        for number in range(1, random.choice([1, 1, 2, 2, 3, 4])):
            alias, left, right = self.join()
            kind = random.choice(["JOIN", "JOIN", "LEFT JOIN"])
            self.source += f" {kind} {right.table} t{number} ON t{number}.{right.name} = {alias}.{left.name}"
            self.tables[f"t{number}"] = right.table
        self.conditions = [self.condition(*self.pick()) for _ in range(random.choice([0, 1, 1, 1, 2, 2, 3]))]
        if random.random() < 0.25:
            self.conditions.append(self.subquery_condition())

    def join(self) -> tuple[str, Column, Column]:
        alias = self.random.choice(sorted(self.tables))
        return (alias, *self.random.choice(self.schema.joins[self.tables[alias]]))

    def column_of(self, table: str, categories: str = "NSDEU") -> Column:
        """Indexed columns are asked about more often than the rest."""
        suitable = [each for each in self.schema.columns[table] if each.category in categories]
        indexed = [each for each in suitable if each.is_indexed]
        return self.random.choice(self.random.choice([indexed, suitable]) or suitable or self.schema.columns[table])

    def pick(self, categories: str = "NSDEU") -> tuple[str, Column]:
        alias = self.random.choice(sorted(self.tables))
        return alias, self.column_of(self.tables[alias], categories)

    def column(self, categories: str = "NSDEU") -> str:
        alias, column = self.pick(categories)
        return f"{alias}.{column.name}"

    def columns(self, most: int) -> str:
        return ", ".join(dict.fromkeys(self.column() for _ in range(self.random.randint(1, most))))

    def condition(self, alias: str, column: Column) -> str:
        def literal(text: str) -> str:
            return "'" + text.replace("'", "''") + "'"

        def value() -> str:
            pools = [column.common_values[:1], column.common_values, column.other_values, column.other_values]
            return self.random.choice(self.random.choice([pool for pool in pools if pool]))

        name = f"{alias}.{column.name}"
        choices = [f"{name} = {literal(value())}" for _ in range(3)]
        choices.append(f"{name} IN ({', '.join(literal(value()) for _ in range(self.random.randint(2, 8)))})")
        if column.category == "S":
            choices.append(f"{name} LIKE {literal(value()[:4] + '%')}")
        elif bounds := column.other_values:
            start = self.random.randrange(len(bounds))
            end = min(start + self.random.choice([1, 3, 20]), len(bounds) - 1)
            choices += [f"{name} >= {literal(bounds[start])}",
                        f"{name} BETWEEN {literal(bounds[start])} AND {literal(bounds[end])}"]
        return self.random.choice(choices)

    def subquery(self) -> tuple[str, str]:
        """The rows of another table that go with each row, and that table."""
        alias, left, right = self.join()
        conditions = [f"s.{right.name} = {alias}.{left.name}"]
        if self.random.random() < 0.5:
            conditions.append(self.condition("s", self.column_of(right.table)))
        return f"FROM {right.table} s WHERE {' AND '.join(conditions)}", right.table

    def subquery_condition(self) -> str:
        alias, left, right = self.join()
        return self.random.choice([
            f"EXISTS (SELECT {self.subquery()[0]})", f"NOT EXISTS (SELECT {self.subquery()[0]})",
            f"{alias}.{left.name} IN (SELECT s.{right.name} FROM {right.table} s "
            f"WHERE {self.condition('s', self.column_of(right.table))})"])

    def rows(self) -> str:
        return f"FROM {self.source}" + (f" WHERE {' AND '.join(self.conditions)}" if self.conditions else "")

    def aggregate(self) -> str:
        number = self.column("N")
        return self.random.choice(["count(*)", "count(*)", f"sum({number})", f"avg({number})",
                                   f"max({self.column('ND')})", f"count(DISTINCT {self.column()})"])

    def limit(self) -> str:
        return f"LIMIT {self.random.choice([1, 10, 20, 100])}" + self.random.choice(["", "", "", " OFFSET 200"])

    def total(self) -> str:
        return f"SELECT {', '.join(self.aggregate() for _ in range(self.random.randint(1, 2)))} {self.rows()}"

    def report(self) -> str:
        keys = self.columns(2)
        order = self.random.choice(["", "1 DESC, "])
        return f"SELECT {self.aggregate()}, {keys} {self.rows()} GROUP BY {keys} ORDER BY {order}{keys} {self.limit()}"

    def page(self) -> str:
        columns = self.columns(self.random.choice([1, 3]))
        order = columns.replace(",", self.random.choice([",", " DESC,"]), 1)
        return f"SELECT {self.random.choice(['', '', 'DISTINCT '])}{columns} {self.rows()} ORDER BY {order} " \
               f"{self.limit()}"

    def annotated_page(self) -> str:
        """Each row has a figure from a correlated subquery, as an ORM writes it."""
        rows, table = self.subquery()
        figure = self.random.choice(["count(*)", f"max(s.{self.column_of(table, 'ND').name})"])
        order = self.random.choice(["1, 2", "2 DESC, 1"])
        return f"SELECT {self.column()}, (SELECT {figure} {rows}) {self.rows()} ORDER BY {order} {self.limit()}"

    def latest_of_each(self) -> str:
        rows, table = self.subquery()
        return (f"SELECT count(*), count(DISTINCT x) FROM {self.source}, LATERAL (SELECT s.{self.column_of(table).name}"
                f" AS x {rows} ORDER BY 1 DESC LIMIT 3) l WHERE {' AND '.join(self.conditions) or 'true'}")

    def ranked(self) -> str:
        return (f"SELECT count(*), sum(r) FROM (SELECT rank() OVER (PARTITION BY {self.column()} ORDER BY "
                f"{self.column()} DESC) AS r {self.rows()}) w WHERE r <= {self.random.choice([1, 3, 1000])}")

    def existence(self) -> str:
        return f"SELECT EXISTS (SELECT {self.rows()})"

    def listing(self) -> str:
        """Every row of one key."""
        alias, column, _ = self.join()
        self.conditions.append(self.condition(alias, column))
        return f"SELECT {self.columns(4)} {self.rows()}"


SHAPES: list[Callable[[Writer], str]] = [Writer.total, Writer.report, Writer.page, Writer.annotated_page,
                                         Writer.latest_of_each, Writer.ranked, Writer.existence, Writer.listing]


def ordinary_query(schema: Schema, seed: int) -> Query:
    random = Random(seed)
    shape = random.choice(SHAPES)
    return Query(f"{shape.__name__}_{seed}", shape(Writer(schema, random)))
