"""Correlated subqueries of every kind, and IN or NOT IN that core does not hash."""
from dataclasses import replace
from math import ceil

import datatypes as dt
import expressions as ex
from features import Feature
from queries import QueryMaker, Select
from schema import Relation, Value

QUERIES_PER_SCHEMA = 20
FEATURES = {
    "SaltedSubquery": Feature(r"\(SaltedSubquery\)", 0.3),
    "SaltedLookup": Feature(r"\(SaltedLookup\)", 0.15),
    "SaltedMembership": Feature(r"\(SaltedMembership\)", 0.04),
    "join with the groups": Feature(r"\bgroups\.|Subquery Scan on groups", 0.015),
    "all groups": Feature(r"Fallback: All Groups", 0.05),
}

# Core reads the inner rows once for each outer row.
MAX_PAIRS = 300_000


def outer_rows(maker: QueryMaker, inner: Relation) -> Relation:
    table = maker.table()
    step = ceil(table.rows * inner.rows / MAX_PAIRS) or 1
    columns = [column for column in table.columns if "(" not in column.sql]
    remainder = f"{maker.parameter} % {step}" if maker.parameter else "0"
    return maker.subquery(Select(columns, f"FROM {table.sql} WHERE {columns[0].alias}.id % {step} = {remainder}",
                                 table.rows / step))


def correlation(maker: QueryMaker, outer: Relation, inner: Relation) -> str:
    found = maker.join_keys(outer, inner, float("inf"))
    conditions = found[0][:maker.rng.choice([1, 1, 2])] if found else []
    if not conditions or maker.chance(0.15):
        conditions.append(ex.residual(maker.rng, outer.columns, inner.columns))
    if maker.chance(0.3):
        conditions.insert(0, ex.condition(maker.rng, inner.columns))
    return f"FROM {inner.sql} WHERE {' AND '.join(conditions)}"


def key_pairs(maker: QueryMaker, outer: Relation, inner: Relation) -> list[tuple[Value, Value]]:
    return [(value, ex.any_value(maker.rng, partners))
            for value in maker.some_values(outer.columns, [1, 1, 1, 2])
            if (partners := ex.of_family(inner.columns, dt.family_of(value.type)))]


def grouped_by_key(maker: QueryMaker, outer: Relation, inner: Relation) -> str:
    pairs = [(value, key) for value, key in key_pairs(maker, outer, inner) if value.type == key.type]
    equalities = " AND ".join(f"{key.sql} = {value.sql}" for value, key in pairs)
    return f"FROM {inner.sql} WHERE {equalities} GROUP BY {pairs[0][1].sql}" if pairs else ""


def key_in_sublink(maker: QueryMaker, outer: Relation, inner: Relation) -> str:
    innermost = maker.table()
    body = correlation(maker, outer, innermost)
    for value, column in key_pairs(maker, inner, innermost):
        return maker.rng.choice([f"{value.sql} IN (SELECT {column.sql} {body})",
                                 f"EXISTS (SELECT {body} AND {column.sql} = {value.sql})"])
    return f"EXISTS (SELECT {body})"


def scalar_aggregate(maker: QueryMaker, outer: Relation, inner: Relation) -> Value:
    number, outer_number = (ex.any_integer(maker.rng, side.columns) for side in (inner, outer))
    value = maker.rng.choice([
        ex.aggregate(maker.rng, inner.columns, ["plain", "plain", "distinct"]),
        Value("count(*)", dt.INT8),
        Value(f"sum(CASE WHEN {number} % 50 <> 0 THEN 7 / ({number} % 50)::numeric END)", dt.NUMERIC),
        Value(f"coalesce(sum({number}), -1) + count({number}) + {outer_number} % 7", dt.NUMERIC)])
    having = maker.rng.choice([""] * 4 + [" HAVING count(*) < 3", " HAVING count(*) > 0"])
    body = correlation(maker, outer, inner)
    if maker.chance(0.3):
        body = grouped_by_key(maker, outer, inner) or body
    elif maker.chance(0.2):
        body = f"FROM {inner.sql} WHERE {key_in_sublink(maker, outer, inner)}"
    return replace(value, sql=f"(SELECT {value.sql} {body}{having})")


def membership(maker: QueryMaker, outer: Relation, inner: Relation) -> str:
    pairs = key_pairs(maker, outer, inner)
    if not pairs:
        return "true"
    values, columns = (", ".join(value.sql for value in side) for side in zip(*pairs))
    body = maker.rng.choice([f"FROM {inner.sql}", f"FROM {inner.sql} WHERE {ex.condition(maker.rng, inner.columns)}",
                             f"FROM {inner.sql} WHERE ({columns}) IS NOT NULL", correlation(maker, outer, inner)])
    return f"({values}) {maker.rng.choice(['<> ALL', '<> ALL', 'NOT IN', 'IN'])} (SELECT {columns} {body})"


def test(maker: QueryMaker, outer: Relation, inner: Relation) -> str:
    if maker.chance(0.7):
        return membership(maker, outer, inner)
    return f"{maker.rng.choice(['', 'NOT '])}EXISTS (SELECT {correlation(maker, outer, inner)})"


def compared_with_groups(maker: QueryMaker, table: Relation) -> Select:
    inner = table.aliased(next(maker.aliases))
    outer = outer_rows(maker, inner)
    aggregate = maker.rng.choice(["count(*)", f"max({ex.any_integer(maker.rng, inner.columns)})"])
    condition = (f"{ex.any_integer(maker.rng, outer.columns)} {maker.rng.choice(['<', '>='])} "
                 f"(SELECT {aggregate} {correlation(maker, outer, inner)})")
    return Select(maker.some_values(outer.columns, [1, 2]), f"FROM {outer.sql} WHERE {condition}", outer.rows)


def select(maker: QueryMaker) -> Select:
    inner = maker.joins(maker.rng.choice([1, 1, 1, 2]), 20_000)
    outer = outer_rows(maker, inner)
    outputs = maker.some_values(outer.columns, [1, 2])
    body = f"FROM {outer.sql}"
    number = ex.any_integer(maker.rng, inner.columns)
    # Only such a table's groups become a join.
    bare = [table for table in maker.tables if not (table.is_partitioned or table.has_indexes)]
    match maker.rng.choices(["scalar", "compared", "lateral", "rows", "value", "filter"], [5, 3, 2, 2, 3, 4])[0]:
        case "scalar":
            outputs.append(scalar_aggregate(maker, outer, inner))
        case "compared" if bare and maker.chance(0.6):
            return compared_with_groups(maker, maker.rng.choice(bare))
        case "compared":
            aggregate = maker.rng.choice(["count(*)", f"avg({number}) * 0.5",
                                          f"count({number}) + sum({number})::numeric"])
            having = " HAVING count(*) < 3" * maker.chance(0.2)
            comparison = maker.rng.choice(["<", ">=", "=", "IS DISTINCT FROM"])
            body += (f" WHERE {ex.any_integer(maker.rng, outer.columns)} % 5 {comparison} "
                     f"(SELECT {aggregate} {correlation(maker, outer, inner)}{having})")
        case "lateral":
            rows = maker.subquery(Select([Value("count(*)", dt.INT8), Value(f"max({number})::int8", dt.INT8)],
                                         correlation(maker, outer, inner), 1))
            condition = maker.rng.choice(["true", "true", f"{rows.columns[0].sql} > 1"])
            body += f" {maker.rng.choice(['', 'LEFT '])}JOIN LATERAL {rows.sql} ON {condition}"
            outputs += rows.columns
        case "rows":
            first = f"SELECT {number}::int8 AS n {correlation(maker, outer, inner)} ORDER BY 1"
            first += f"{maker.rng.choice(['', ' DESC', ' NULLS FIRST'])} LIMIT {maker.rng.choice([1, 3])}"
            if maker.chance(0.5):
                body += f", LATERAL ({first}) first_rows"
                outputs.append(Value("first_rows.n", dt.INT8))
            else:
                outputs.append(Value(f"ARRAY({first})::text", dt.TEXT))
        case "value":
            outputs.append(Value(f"({test(maker, outer, inner)})::int", dt.INT4))
        case _:
            alternative = f" OR {ex.condition(maker.rng, outer.columns)}" * maker.chance(0.5)
            body += f" WHERE ({test(maker, outer, inner)}{alternative})"
    return Select(outputs, body, 3 * outer.rows)
