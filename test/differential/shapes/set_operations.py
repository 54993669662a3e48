"""UNION, INTERSECT and EXCEPT, nested and mixed, and CTEs that are read twice."""
from dataclasses import replace

import datatypes as dt
import expressions as ex
from features import Feature
from queries import QueryMaker, Select
from schema import Relation, Value

QUERIES_PER_SCHEMA = 10
FEATURES = {
    "grouped": Feature(r"\*SET OPERATION\*", 0.4),
    "in parallel": Feature(r"Parallel Custom Scan \(SaltedAggregate", 0.1),
    "EXCEPT": Feature(r"smallint < \(?min", 0.04),
    "INTERSECT": Feature(r"< \(?max", 0.05),
    "with ALL": Feature(r"generate_series", 0.05),
}
OPERATIONS = ["UNION", "UNION", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"]
INTEGERS = (dt.INT2, dt.INT4, dt.INT8)


def counterpart(maker: QueryMaker, wanted: Value, table: Relation) -> str:
    """A column that a set operation can put beside the wanted one."""
    types = INTEGERS if wanted.type in INTEGERS else (wanted.type,)
    choices = [column.sql for column in table.columns if column.type in types]
    return maker.rng.choice(choices or [wanted.type.nth(0)])


def branches(maker: QueryMaker, columns: list[Value], tables: list[Relation], depth: int) -> str:
    if depth == 0:
        table = maker.rng.choice(tables).aliased(next(maker.aliases))
        where = f" WHERE {ex.condition(maker.rng, table.columns)}" if maker.chance(0.6) else ""
        return f"(SELECT {', '.join(counterpart(maker, column, table) for column in columns)} FROM {table.sql}{where})"
    left, right = (branches(maker, columns, tables, maker.rng.randrange(depth)) for _ in range(2))
    return f"({left} {maker.rng.choice(OPERATIONS)} {right})"


def select(maker: QueryMaker) -> Select:
    first = maker.rng.choice(maker.tables)
    columns = [maker.rng.choice(first.columns) for _ in range(maker.rng.choice([1, 1, 2, 3]))]
    tables = [first, *maker.tables]
    prefix = ""
    if maker.chance(0.25):
        prefix = f"WITH shared AS (SELECT * FROM {first.sql}) "
        tables = [replace(first, sql="shared")]
    sql = prefix + branches(maker, columns, tables, maker.rng.choice([1, 1, 2, 3]))
    outputs = [Value(f"s.x{i}", column.type, is_exact=False) for i, column in enumerate(columns)]
    names = ", ".join(f"x{i}" for i in range(len(columns)))
    return Select(outputs, f"FROM ({sql}) s ({names})", 8 * max(table.rows for table in tables))
