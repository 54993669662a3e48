"""Random expressions, conditions and aggregates, all with one answer that SQL defines."""
from collections.abc import Sequence
from dataclasses import replace
from random import Random

import datatypes as dt
from schema import Value

COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")


def printable(value: Value, sortable: bool = False) -> str:
    """SQL whose text is the same under every plan; if sortable, its equal values also print alike."""
    if value.type.canonical and (sortable or not value.is_exact):
        return value.type.canonical.format(value.sql)
    return f"md5({value.sql})" if value.type.is_long else value.sql


def of_family(columns: Sequence[Value], family: tuple[dt.DataType, ...]) -> list[Value]:
    return [column for column in columns if column.type in family]


def beside(columns: Sequence[Value], member: Value) -> list[Value]:
    """The columns of the member's own table."""
    return [column for column in columns if column.alias == member.alias]


def any_integer(rng: Random, columns: Sequence[Value]) -> str:
    return rng.choice([column.sql for column in of_family(columns, dt.INTEGERS)] or ["1"])


def any_value(rng: Random, columns: Sequence[Value]) -> Value:
    """A column, or now and then an expression of one."""
    column = rng.choice(columns)
    if rng.random() < 0.04:
        other = rng.choice([each for each in columns if each.type == column.type])
        sql = rng.choice([f"CASE WHEN {condition(rng, columns)} THEN {column.sql} ELSE {other.sql} END",
                          f"CASE WHEN {condition(rng, columns)} THEN {column.sql} END",
                          f"coalesce({column.sql}, {other.sql})"])
        return replace(column, sql=sql, top_share=min(1, column.top_share + other.top_share),
                       is_exact=column.is_exact and other.is_exact, is_primary_key=False)
    if not column.type.expressions or rng.random() < 0.8:
        return column
    return replace(column, sql=rng.choice(column.type.expressions).format(column.sql),
                   top_share=min(1, 2 * column.top_share + 0.05), is_primary_key=False)


def overflowing(rng: Random, left: Sequence[Value], right: Sequence[Value]) -> str:
    """Arithmetic that may fail.  It belongs only where every plan evaluates it for the same rows."""
    # A join's condition on one side alone moves to a scan, which a plan may leave unread.
    operand = rng.choice([any_integer(rng, right)] * 3 + ["1", "-1", "100000"] * (left is right))
    result = f"({any_integer(rng, left)} {rng.choice('++--**/%')} {operand})"
    return rng.choice(["{}", "{}", "{}", "abs({})", "(-{})", "{}::int2", "{}::int4"]).format(result)


def condition(rng: Random, columns: Sequence[Value]) -> str:
    value, number = any_value(rng, columns), any_integer(rng, columns)
    simple = rng.choice([
        f"{value.sql} IS NOT NULL",
        f"{value.sql} {rng.choice(COMPARISONS)} {value.type.nth(rng.choice([0, 0, 1, 3, 9]))}",
        f"{number} {rng.choice(COMPARISONS)} {rng.choice([0, 10, 100])}",
        f"{number} > {rng.choice([-20, 0, 5])}",
        f"{number} % {rng.choice([2, 3, 10])} <> 0",
        f"{number} {rng.choice(['IN', 'NOT IN'])} (0, -1, 5, 8, 13)",
        rng.choice([f"{number} IN (0, NULL, 5)", f"{number} < ALL ('{{7, 90}}')", f"{number} = ANY ('{{}}')"]),
        f"{value.sql} {rng.choice(COMPARISONS)} {rng.choice(of_family(columns, dt.family_of(value.type))).sql}",
        # The division fails for any row that gets past its guard.
        f"CASE WHEN {number} <> 0 THEN 1000 / {number} ELSE 1 END {rng.choice(COMPARISONS)} 9",
    ])
    if rng.random() < 0.06:
        simple = rng.choice([f"{number} NOT IN (SELECT generate_series(0, 40, 3))", f"(SELECT {number} % 3) <> 1"])
    if rng.random() < 0.1:
        simple = f"{rng.choice(['', 'NOT '])}({simple} {rng.choice(['AND', 'OR'])} {condition(rng, columns)})"
    return rng.choice([simple] * 4 + [f"({simple} OR {rng.choice(columns).sql} IS NULL)",
                                      f"({simple}) IS NOT TRUE"])


def residual(rng: Random, left: Sequence[Value], right: Sequence[Value]) -> str:
    """A join condition that is no hash key."""
    a, b = any_integer(rng, left), any_integer(rng, right)
    value = rng.choice(left)
    other = rng.choice(of_family(right, dt.family_of(value.type)) or [value])
    return rng.choice([
        f"{a} {rng.choice(COMPARISONS[1:])} {b}",
        f"{value.sql} {rng.choice([*COMPARISONS[1:], 'IS NOT DISTINCT FROM'])} {other.sql}",
        f"({a} % 7 + {b} % 5) % 3 = 0",
        f"({condition(rng, left)} OR {condition(rng, right)})",
        condition(rng, left),
        condition(rng, right),
    ])


def sum_type(value: Value) -> dt.DataType:
    return dt.INT8 if value.type in (dt.INT2, dt.INT4) else dt.NUMERIC


def plain_aggregates(value: Value) -> list[Value]:
    x, datatype = value.sql, value.type
    choices = [Value("count(*)", dt.INT8), Value(f"count({x})", dt.INT8)]
    if datatype.has_min_max:
        choices += [Value(f"{name}({x})", datatype, is_exact=False) for name in ("min", "max")]
    if datatype in dt.INTEGERS:
        choices += [Value(f"sum({x})", sum_type(value)), Value(f"avg({x})", dt.NUMERIC)] * 2
        choices += [Value(f"var_pop({x})", dt.NUMERIC), Value(f"bit_xor({x})", datatype)]
    if datatype in dt.NUMERICS:
        choices += [Value(f"sum({x})", dt.NUMERIC, is_exact=value.is_exact)] * 2
        choices += [Value(f"{name}({x})", dt.NUMERIC) for name in ("avg", "avg", "stddev") if value.is_exact]
    if datatype in (dt.FLOAT4, dt.FLOAT8):
        choices += [Value(f"sum({x}::float8)", dt.FLOAT8, is_exact=False)]
    if datatype == dt.BOOL:
        choices += [Value(f"bool_and({x})", dt.BOOL), Value(f"bool_or({x})", dt.BOOL)]
    return choices


def distinct_aggregates(value: Value) -> list[Value]:
    x = value.sql
    choices = [Value(f"count(DISTINCT {x})", dt.INT8)] * 3
    if value.type.has_min_max:
        choices += [Value(f"max(DISTINCT {x})", value.type, is_exact=False)]
    if value.type in dt.INTEGERS + dt.NUMERICS:
        choices += [Value(f"sum(DISTINCT {x})", sum_type(value), is_exact=False)]
    if value.type in dt.INTEGERS:
        choices += [Value(f"avg(DISTINCT {x})", dt.NUMERIC)]
    return choices


def ordered_set_aggregates(rng: Random, value: Value) -> list[Value]:
    order = f"WITHIN GROUP (ORDER BY {value.sql}{rng.choice(['', '', ' DESC', ' NULLS FIRST'])})"
    fraction = rng.choice(["0", "0.25", "0.5", "0.5", "0.99", "1", "NULL::float8"])
    choices = [Value(f"percentile_disc({fraction}) {order}", value.type, is_exact=False),
               Value(f"mode() {order}", value.type, is_exact=False)]
    if value.type in dt.INTEGERS + (dt.FLOAT8, dt.DECIMAL):
        choices += [Value(f"percentile_cont({fraction}) {order}", dt.FLOAT8, is_exact=False)] * 2
    return choices


def final_aggregates(rng: Random, value: Value, columns: Sequence[Value]) -> list[Value]:
    """Aggregates whose results are only printed, whatever type they claim."""
    x, number = printable(value, sortable=True), any_integer(rng, columns)
    direction = rng.choice(["", " DESC", " NULLS FIRST"])
    calls = [f"tallied({number}::int8)", f"uncombined_xor({number}::int8)", f"greatest_text({x}::text)",
             f"sum_from_100(({number} % 1000)::int4)", "negated_count(*)",
             rng.choice([f"unsafe_xor({number}::int8)", f"regr_count({number}, {number})"]),
             f"array_agg({x}::text ORDER BY {x}{direction})", f"array_agg(DISTINCT {number})",
             f"string_agg({x}::text, ',' ORDER BY {number}{direction}, {x})",
             f"count(DISTINCT ({value.sql}, {number}))",
             f"percentile_disc(ARRAY[0.9, NULL, 0, 0.5]) WITHIN GROUP (ORDER BY {number}{direction})",
             f"percentile_cont(ARRAY[[1, 0.3], [0.3, 0]]) WITHIN GROUP (ORDER BY {number}{direction})",
             f"rank(5) WITHIN GROUP (ORDER BY {number}{direction})"]
    return [Value(call, dt.ARRAY) for call in calls]


def aggregate(rng: Random, columns: Sequence[Value], kinds: Sequence[str]) -> Value:
    value = any_value(rng, columns)
    match rng.choice(kinds):
        case "plain":
            choices = plain_aggregates(value)
        case "distinct":
            choices = distinct_aggregates(value)
        case "ordered set":
            choices = ordered_set_aggregates(rng, value)
        case "overflowing":
            choices = plain_aggregates(Value(overflowing(rng, columns, columns), dt.INT8))
        case _:
            choices = final_aggregates(rng, value, columns)
    call = rng.choice(choices)
    if rng.random() < 0.15:
        return replace(call, sql=f"{call.sql} FILTER (WHERE {condition(rng, columns)})")
    return call
