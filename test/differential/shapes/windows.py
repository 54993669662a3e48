"""Window functions over every kind of frame, limits on ranks, and DISTINCT ON."""
from dataclasses import dataclass, replace
from random import Random

import datatypes as dt
import expressions as ex
from features import SPILLED, Feature
from queries import MAX_PRINTED_ROWS, QueryMaker, Select
from schema import Relation, Value

QUERIES_PER_SCHEMA = 16
SETTINGS = {"skewsalt.split_min_size": ["0", "0", "8kB"]}
FUNCTIONS = r"Functions: .*"
FEATURES = {
    "SaltedWindow": Feature(r"\(SaltedWindow\)", 0.6),
    "in parallel": Feature(r"Parallel Custom Scan \(SaltedWindow", 0.15),
    "rank": Feature(FUNCTIONS + r"(rank|ntile|cume_dist)\(", 0.05),
    "shift": Feature(FUNCTIONS + r"(lag|lead)\(", 0.03),
    "aggregate": Feature(FUNCTIONS + r"(count|sum|avg|min|max)\(", 0.1),
    "rank limit": Feature(r"Rank Limit", 0.1),
    "through core": Feature(r"WindowAgg.*\n(?: +[A-Z].*\n)* +-> .*\(SaltedWindow\)", 0.05),
    "sorted output": Feature(r"Sorted Output", 0.03),
    "spilled": Feature(SPILLED, 0.005),
}

DIRECTIONS = ["", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST"]
RANKS = [Value("rank()", dt.INT8), Value("dense_rank()", dt.INT8)]


@dataclass(frozen=True)
class Rows:
    """A FROM item whose rows differ in the unique columns."""
    source: Relation
    unique: list[Value]


def unique_rows(maker: QueryMaker) -> Rows:
    source = maker.source(maker.rng.choice([1, 1, 1, 2]), MAX_PRINTED_ROWS)
    ids = [column for column in source.columns if column.sql.endswith(".id")]
    if len(ids) == 1 and " JOIN " not in source.sql:
        return Rows(source, ids)
    # The windows are then over a grouping, in the same query block.
    plain = [column for column in source.columns if "(" not in column.sql]
    keys = [replace(key, is_exact=False, is_primary_key=False) for key in maker.rng.choices(plain, k=3)]
    grouped = f"{source.sql} GROUP BY {', '.join(key.sql for key in keys)}"
    return Rows(Relation(grouped, (*keys, Value("count(*)", dt.INT8)), source.rows), keys)


def some_columns(maker: QueryMaker, rows: Rows, counts: list[int]) -> list[Value]:
    if " GROUP BY " in rows.source.sql:
        return maker.rng.choices(rows.source.columns, k=maker.rng.choice(counts))
    return maker.some_values(rows.source.columns, counts)


def ordering(rng: Random, keys: list[Value]) -> str:
    return ", ".join(key.sql + rng.choice(DIRECTIONS) for key in keys)


def window(partition: list[Value], order: str) -> str:
    clauses = [f"PARTITION BY {', '.join(key.sql for key in partition)}"] * bool(partition)
    return " ".join(clauses + [f"ORDER BY {order}"] * bool(order))


def frame(rng: Random, mode: str, has_offsets: bool) -> str:
    """Core is quadratic in a frame that loses rows, so one that runs to the partition's end comes only with count."""
    distances = [0, 1, 1, 2, 3, 17]
    preceding, following = ([f"{rng.choice(distances)} {side}"] * 3 * has_offsets
                            for side in ("PRECEDING", "FOLLOWING"))
    start = rng.choice(["UNBOUNDED PRECEDING", "UNBOUNDED PRECEDING", "CURRENT ROW", *preceding, *following[:1]])
    ends = ["UNBOUNDED FOLLOWING", *following]
    if "FOLLOWING" not in start:
        ends += ["CURRENT ROW", "CURRENT ROW"]
    if "PRECEDING" in start:
        ends += [f"{rng.choice(distances)} PRECEDING"] * has_offsets
    return f"{mode} BETWEEN {start} AND {rng.choice(ends)}"


def aggregate(maker: QueryMaker, rows: Rows, frame_sql: str) -> Value:
    """One whose cost in core is linear over this frame, unless there are few rows."""
    rng = maker.rng
    value = some_columns(maker, rows, [1])[0]
    is_short = frame_sql.startswith("ROWS") and "UNBOUNDED" not in frame_sql
    is_cheap = is_short or ("UNBOUNDED PRECEDING" in frame_sql and "EXCLUDE" not in frame_sql) or not frame_sql
    choices = ex.plain_aggregates(value)
    if not is_cheap and rows.source.rows > 1000:
        choices = choices[:2] + [Value(f"sum({value.sql})", ex.sum_type(value))] * 2 * (value.type in dt.INTEGERS)
    result = rng.choice(choices)
    if maker.chance(0.2):
        columns = [column for column in rows.source.columns if column.sql != "count(*)"]
        condition = rng.choice([f"{rng.choice(columns).sql} IS NOT NULL", f"{ex.any_integer(rng, columns)} % 3 <> 0"])
        result = replace(result, sql=f"{result.sql} FILTER (WHERE {condition})")
    return result


def by_position(maker: QueryMaker, rows: Rows) -> tuple[Value, str]:
    """A function that needs an order without ties, and its frame."""
    rng = maker.rng
    value = some_columns(maker, rows, [1])[0]
    rows_frame = frame(rng, "ROWS", True)
    if maker.chance(0.1) and ("UNBOUNDED" not in rows_frame or rows.source.rows <= 1000):
        rows_frame += rng.choice([" EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES"])
    offset = rng.choice(["", "", ", 0", ", 2", ", -3", ", 40", f", 2, {value.sql}", ", 1001", ", NULL"])
    match rng.choices(["number", "shift", "value", "aggregate"], [2, 3, 2, 6])[0]:
        case "number":
            return rng.choice([Value("row_number()", dt.INT8),
                               Value(f"ntile({rng.choice([1, 3, 100, 50000])})", dt.INT4)]), ""
        case "shift":
            return replace(value, sql=f"{rng.choice(['lag', 'lead'])}({value.sql}{offset})"), ""
        case "value":
            call = rng.choice(["first_value({})", "last_value({})"] * 3 + ["nth_value({}, 2)"])
            return replace(value, sql=call.format(value.sql)), rows_frame
        case _:
            return aggregate(maker, rows, rows_frame), rows_frame


def by_peers(maker: QueryMaker, rows: Rows, order_keys: list[Value]) -> tuple[Value, str]:
    """A function that gives tied rows the same result, and its frame."""
    rng = maker.rng
    if maker.chance(0.4):
        return rng.choice([*RANKS, Value("percent_rank()", dt.FLOAT8), Value("cume_dist()", dt.FLOAT8)]), ""
    mode = rng.choice(["RANGE", "RANGE", "GROUPS"] if order_keys else ["RANGE"])
    has_distance = mode == "GROUPS" or (len(order_keys) == 1 and order_keys[0].type in dt.INTEGERS)
    peers_frame = rng.choice(["", frame(rng, mode, has_distance and maker.chance(0.3))])
    if peers_frame and rows.source.rows <= 1000 and maker.chance(0.1):
        peers_frame += rng.choice([" EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES"])
    return aggregate(maker, rows, peers_frame), peers_frame


def functions_of_one_sort(maker: QueryMaker, rows: Rows) -> list[Value]:
    """Their windows have the same keys, or a prefix of them."""
    partition = some_columns(maker, rows, [0, 1, 1, 1, 2])
    order_keys = some_columns(maker, rows, [0, 1, 1, 1, 2] if partition else [1, 1, 2])
    order = ordering(maker.rng, order_keys)
    total_order = ", ".join(filter(None, [order, ordering(maker.rng, rows.unique)]))
    share_by_position = maker.rng.choice([0, 0.6, 1])
    calls = []
    for _ in range(maker.rng.choice([1, 1, 2, 3])):
        if maker.chance(share_by_position):
            call, frame_sql = by_position(maker, rows)
            over = window(partition, total_order)
        elif maker.chance(0.15):
            call, frame_sql = by_peers(maker, rows, [])
            over = window(partition[:maker.rng.choice([0, 1, 2])], "")
        else:
            call, frame_sql = by_peers(maker, rows, order_keys)
            over = window(partition, order)
        calls.append(replace(call, sql=f"{call.sql} OVER ({over} {frame_sql})", top_share=1, is_primary_key=False))
    return calls


def windowed(maker: QueryMaker, rows: Rows) -> Select:
    calls = [call for _ in range(maker.rng.choice([1, 1, 1, 2, 3])) for call in functions_of_one_sort(maker, rows)]
    return Select(rows.unique + some_columns(maker, rows, [0, 1]) + calls, f"FROM {rows.source.sql}", rows.source.rows)


def first_rows(maker: QueryMaker, rows: Rows) -> Select:
    rng = maker.rng
    partition, order_keys = some_columns(maker, rows, [0, 1, 1, 1, 2]), some_columns(maker, rows, [1, 1, 2])
    shown = rows.unique + some_columns(maker, rows, [1])
    function = rng.choice(["row_number()", "row_number()", "rank()", "dense_rank()", "count(*)"])
    if function == "row_number()" and maker.chance(0.5):
        # Any of the tied rows may come first, so only the keys can be shown.
        order_keys = order_keys[bool(partition) and maker.chance(0.3):]
        shown = [replace(key, is_exact=False) for key in partition + order_keys]
        others = []
    else:
        order_keys += rows.unique * (function == "row_number()")
        others = functions_of_one_sort(maker, rows) if maker.chance(0.2) else []
    rank = Value(f"{function} OVER ({window(partition, ordering(rng, order_keys))})", dt.INT8)
    ranked = maker.subquery(Select([rank, *shown, *others], f"FROM {rows.source.sql}", rows.source.rows))
    condition = rng.choice(["{} = 1", "{} = 2", "{} <= 3", "{} < 3", "5 >= {}", "{} <= 200", "{} <= 0"])
    return Select(list(ranked.columns), f"FROM {ranked.sql} WHERE {condition.format(ranked.columns[0].sql)}",
                  ranked.rows)


def distinct_on(maker: QueryMaker, rows: Rows) -> Select:
    keys, order_keys = some_columns(maker, rows, [1, 1, 2]), some_columns(maker, rows, [0, 1, 1, 2])
    if maker.chance(0.3):
        shown = [replace(key, is_exact=False) for key in keys + order_keys]
    else:
        shown = rows.unique + (functions_of_one_sort(maker, rows) if maker.chance(0.2) else [])
        order_keys += rows.unique
    # A key that is listed twice must sort the same way both times.
    unrepeated = list({key.sql: key for key in keys + order_keys}.values())
    order = f" ORDER BY {ordering(maker.rng, unrepeated)}" if order_keys else ""
    first = maker.subquery(Select(shown, f"FROM {rows.source.sql}", rows.source.rows),
                           f"SELECT DISTINCT ON ({', '.join(key.sql for key in keys)})", order)
    return Select(list(first.columns), f"FROM {first.sql}", first.rows)


def select(maker: QueryMaker) -> Select:
    rows = unique_rows(maker)
    match maker.rng.choices(["windows", "first rows", "distinct on", "grouped", "distinct"], [10, 4, 3, 1, 1])[0]:
        case "windows":
            return windowed(maker, rows)
        case "first rows":
            return first_rows(maker, rows)
        case "distinct on":
            return distinct_on(maker, rows)
        case "grouped":
            inner = maker.subquery(windowed(maker, rows))
            key = maker.rng.choice(inner.columns)
            return Select([replace(key, is_exact=False), Value("count(*)", dt.INT8)],
                          f"FROM {inner.sql} GROUP BY {key.sql}", inner.rows)
        case _:
            calls = [replace(call, is_exact=False) for call in functions_of_one_sort(maker, rows)]
            different = maker.subquery(Select(calls, f"FROM {rows.source.sql}", rows.source.rows), "SELECT DISTINCT")
            return Select(list(different.columns), f"FROM {different.sql}", different.rows)
