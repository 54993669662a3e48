"""Random queries over a schema."""
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from random import Random

import datatypes as dt
import expressions as ex
from schema import Relation, Value

MAX_JOIN_ROWS = 150_000
MAX_PRINTED_ROWS = 30_000


@dataclass(frozen=True)
class Select:
    outputs: list[Value]
    # The text from FROM onwards.
    body: str
    rows: float

    def sql(self, sortable: bool = False) -> str:
        return f"SELECT {', '.join(ex.printable(value, sortable) for value in self.outputs)} {self.body}"


class QueryMaker:
    """Makes one query.  Its first WHERE clause uses the parameter, if there is one."""

    def __init__(self, rng: Random, tables: Sequence[Relation], parameter: str | None = None,
                 may_fail: bool = False) -> None:
        self.rng = rng
        self.tables = tables
        self.parameter = parameter
        self.may_fail = may_fail
        self.aliases = (f"r{i}" for i in count())
        # Statements that must precede the query, on both sides.  They are rolled back after it.
        self.setup: list[str] = []

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def some_values(self, columns: Sequence[Value], counts: Sequence[int]) -> list[Value]:
        return [ex.any_value(self.rng, columns) for _ in range(self.rng.choice(counts))]

    def subquery(self, select: Select, keyword: str = "SELECT", suffix: str = "") -> Relation:
        targets = ", ".join(f"{value.sql} AS x{i}" for i, value in enumerate(select.outputs))
        columns = tuple(replace(value, sql=f"x{i}", is_primary_key=False) for i, value in enumerate(select.outputs))
        return Relation(f"({keyword} {targets} {select.body}{suffix})", columns,
                        select.rows).aliased(next(self.aliases))

    def table(self) -> Relation:
        alias = next(self.aliases)
        table = self.rng.choice(self.tables).aliased(alias)
        if self.chance(0.95):
            return table
        sql = self.rng.choice([f"hashtext({alias}::text)", *[f"hashtid({alias}.ctid)"] * table.has_ctid])
        return replace(table, columns=(*table.columns, Value(sql, dt.INT4, 3 / (table.rows + 3), alias=alias)))

    def union(self, table: Relation) -> Relation:
        """An Append whose members are a scan, a grouping and, in a parallel plan, one that is not shared."""
        outputs = [replace(value, is_exact=False, top_share=min(1, value.top_share + 2 / (table.rows + 2)))
                   for value in self.some_values(table.columns, [3])]
        columns = f"{', '.join(value.sql for value in outputs)} FROM {table.sql}"
        members = [f"SELECT {columns} WHERE {ex.condition(self.rng, table.columns)}", f"SELECT DISTINCT {columns}",
                   f"(SELECT {columns} OFFSET 0)"]
        body = " UNION ALL ".join([f"FROM {table.sql}", *self.rng.sample(members, 2)])
        return self.subquery(Select(outputs, body, 3 * table.rows))

    def join_input(self) -> Relation:
        table = self.table()
        if self.chance(0.8):
            return table
        # Core 18.6 itself fails an assertion in create_append_path() on some unions of a view that is one.
        if self.chance(0.1) and not any("UNION ALL" in statement for statement in self.setup):
            return self.union(table)
        if self.chance(0.3):
            return self.subquery(self.grouped(table, ["plain", "distinct"]))
        if self.chance(0.4):
            table = self.join(table, self.table(), MAX_PRINTED_ROWS, may_fail=False)
        # Below an outer join these must become NULL with the rest of their row.
        first, last = (ex.any_integer(self.rng, ex.beside(table.columns, table.columns[i])) for i in (0, -1))
        never_null = [Value("1", dt.INT4), Value(f"coalesce(({first} % 50 + {last} % 50)::int4, 77)", dt.INT4)]
        outputs = [*self.some_values(table.columns, [3]), *never_null, *table.columns[:2]]
        select = Select(outputs, f"FROM {table.sql} WHERE {ex.condition(self.rng, table.columns)}", table.rows)
        return self.subquery(select, suffix=self.rng.choice(["", "", " OFFSET 0"]))

    def join_keys(self, left: Relation, right: Relation, max_rows: float) -> tuple[list[str], float] | None:
        """Equalities that keep the join within max_rows, and about how many rows they give."""
        for _ in range(20):
            keys, share = [], 1.0
            for a in self.some_values(left.columns, [1, 1, 1, 1, 1, 1, 2, 2, 3]):
                if partners := ex.of_family(right.columns, dt.family_of(a.type)):
                    b = ex.any_value(self.rng, partners)
                    keys.append(self.rng.choice([f"{a.sql} = {b.sql}", f"{b.sql} = {a.sql}"]))
                    share = min(share, a.top_share, b.top_share)
            if keys and left.rows * right.rows * share <= max_rows:
                return keys, left.rows * right.rows * share
        return None

    def join(self, left: Relation, right: Relation, max_rows: float, may_fail: bool,
             is_dense: bool = False) -> Relation:
        # The keys with the most matches are the hot ones.
        tried = [self.join_keys(left, right, max_rows) for _ in range(6 if is_dense or self.chance(0.3) else 1)]
        if not any(tried):
            return left
        conditions, matches = max(filter(None, tried), key=lambda found: found[1])
        if may_fail:
            conditions = [conditions[0], f"{ex.overflowing(self.rng, left.columns, right.columns)} > 0"]
        elif self.chance(0.05):
            # This fails only if it is evaluated for rows whose keys differ.
            conditions.append(f"1 / coalesce({conditions[0]}, true)::int = 1")
        else:
            conditions += [ex.residual(self.rng, left.columns, right.columns)
                           for _ in range(self.rng.choice([0, 0, 0, 0, 1, 1, 2]))]
        kind = "INNER" if may_fail else self.rng.choice(["INNER", "INNER", "LEFT", "RIGHT", "FULL"])
        rows = matches + left.rows + right.rows
        # A value's rows are at most its rows before the join, and every match.
        columns = tuple(replace(column, top_share=min(1, (column.top_share * side.rows + matches) / max(rows, 1)))
                        for side in (left, right) for column in side.columns)
        return Relation(f"({left.sql} {kind} JOIN {right.sql} ON {' AND '.join(conditions)})", columns, rows)

    def joins(self, tables: int, max_rows: float) -> Relation:
        if tables == 1:
            return self.join_input()
        on_left = self.rng.randrange(1, tables)
        return self.join(self.joins(on_left, max_rows), self.joins(tables - on_left, max_rows), max_rows, False)

    def semi_join(self, outer: Relation) -> list[str]:
        inner = self.join_input()
        found = self.join_keys(outer, inner, 10 * MAX_JOIN_ROWS)
        if not found:
            return []
        conditions = found[0] + [ex.residual(self.rng, outer.columns, inner.columns)] * self.chance(0.4)
        return [f"{self.rng.choice(['', 'NOT '])}EXISTS (SELECT FROM {inner.sql} WHERE {' AND '.join(conditions)})"]

    def source(self, tables: int, max_rows: float) -> Relation:
        """Joined tables with their WHERE clause."""
        if self.may_fail and tables == 2 and self.chance(0.4):
            return self.join(self.table(), self.table(), max_rows, may_fail=True)
        has_semi_join = tables > 1 and self.chance(0.25)
        source = self.joins(tables - has_semi_join, max_rows)
        conditions = self.semi_join(source) if has_semi_join else []
        conditions += [ex.condition(self.rng, source.columns) for _ in range(self.rng.choice([0, 0, 0, 0, 1, 1, 2]))]
        if self.chance(0.05):
            conditions.append(self.rng.choice(["(SELECT true)", "now() IS NULL", "current_user IS NOT NULL"]))
        if self.parameter:
            # The last two prune partitions while the query runs.
            key = self.rng.choice([column.sql for column in source.columns if column.sql.endswith((".c0", ".id"))]
                                  or ["1"])
            conditions.append(self.rng.choice([f"coalesce({ex.any_integer(self.rng, source.columns)} % 4, 0) <> {{}}",
                                               f"{key} >= {{}} * 200", f"{key} = {{}}"]).format(self.parameter))
            self.parameter = None
        return replace(source, sql=f"{source.sql} WHERE {' AND '.join(conditions)}") if conditions else source

    def often_one_table(self, columns: Sequence[Value]) -> Sequence[Value]:
        """Where a grouping reads only one side of a join, the other side just repeats its rows."""
        return ex.beside(columns, self.rng.choice(columns)) if self.chance(0.6) else columns

    def grouped(self, source: Relation, kinds: Sequence[str]) -> Select:
        columns = self.often_one_table(source.columns)
        keys = self.some_values(columns, [0, 1, 1, 1, 1, 2, 2, 3])
        if self.chance(0.3):
            columns = self.often_one_table(source.columns)
        aggregates = [ex.aggregate(self.rng, columns, kinds)
                      for _ in range(self.rng.choice([1, 1, 2, 3, 5] + [0] * bool(keys)))]
        body = f"FROM {source.sql}"
        key_list = ", ".join(key.sql for key in keys)
        if keys and self.chance(0.01):
            body += f" GROUP BY ROLLUP ({key_list})"
        elif keys:
            body += f" GROUP BY {key_list}"
            # A primary key lets the query show its table's other columns.
            keys += [self.rng.choice([column for column in ex.beside(source.columns, key) if "(" not in column.sql])
                     for key in keys if key.is_primary_key]
        if self.chance(0.2):
            tested = ex.aggregate(self.rng, columns, ["plain", "plain", "distinct"])
            body += " HAVING " + self.rng.choice([f"count(*) > {self.rng.choice([1, 3, 50])}",
                                                  ex.condition(self.rng, [tested])])
        shown_keys = [replace(key, is_exact=False) for key in keys if not aggregates or self.chance(0.9)]
        return Select(shown_keys + aggregates, body, source.rows)

    def aggregate_kinds(self) -> list[str]:
        kinds = self.rng.choice([["plain"], ["plain"], ["plain"], ["distinct"], ["ordered set"],
                                 ["plain", "distinct"], ["plain", "final"], ["final"],
                                 ["plain", "distinct", "ordered set", "final"]])
        return kinds + ["overflowing"] * self.may_fail

    def projected(self, source: Relation) -> Select:
        outputs = self.some_values(source.columns, [1, 2, 4, 8])
        if self.may_fail:
            outputs.append(Value(ex.overflowing(self.rng, source.columns, source.columns), dt.INT8))
        return Select(outputs, f"FROM {source.sql}", source.rows)

    def distinct(self, source: Relation) -> Select:
        keys = [replace(key, is_exact=False) for key in self.some_values(source.columns, [1, 1, 2, 3])]
        rows = self.subquery(Select(keys, f"FROM {source.sql}", source.rows), "SELECT DISTINCT")
        return Select(list(rows.columns), f"FROM {rows.sql}", rows.rows)
