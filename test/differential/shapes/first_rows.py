"""The first rows in an order, by two ways that take turns, and from feeds.  A row has its place, to show order."""
from dataclasses import replace

import datatypes as dt
import expressions as ex
from features import Feature
from queries import MAX_PRINTED_ROWS, QueryMaker, Select
from schema import Relation, Value

QUERIES_PER_SCHEMA = 16
ANALYZED_SHARE = 1
SETTINGS = {
    "skewsalt.debug_turn_rows": [1, 1, 1, 2, 3, 10, 40],
    "skewsalt.force": ["off", "off", "off", "on"],
    "max_parallel_workers_per_gather": ["0", "0", "0", "2"],
    "enable_nestloop": [None],
    "random_page_cost": [None, "1"],
}
FEATURES = {
    "SaltedEarlyStop": Feature(r"\(SaltedEarlyStop\)", 0.15),
    "second way won": Feature(r"Second Way Won: [1-9]", 0.04),
    "second way lost": Feature(r"Second Way Tried: [1-9]\d*\n *Second Way Won: 0", 0.02),
    "SaltedFeed": Feature(r"\(SaltedFeed\)", 0.02),
}


def indexed_table(maker: QueryMaker, order: str) -> tuple[Relation, str]:
    """A table with indexes on its key, its order, or both, and its alias."""
    stored = maker.rng.choice(maker.tables)
    for columns, share in ((order, 0.95), ("c0", 0.75), (f"c0, {order}", 0.5)):
        if maker.chance(share):
            maker.setup.append(f"CREATE INDEX ON {stored.sql} ({columns}{maker.rng.choice(['', ' DESC'])})")
    alias = next(maker.aliases)
    return stored.aliased(alias), alias


def rows_of_keys(maker: QueryMaker, order: str) -> tuple[Relation, str, list[Value]]:
    """The text from FROM to the end of WHERE, the ordered table's alias, and what tells the rows apart."""
    rng = maker.rng
    source, alias = indexed_table(maker, order)
    keys = rng.choices([maker.parameter or "0", "0", "1", "2", "5", "30", "NULL"], k=rng.choice([2, 3, 6]))
    other, other_alias = indexed_table(maker, "id")
    few = f"{other_alias}.id < {rng.choice([2, 5, 20])}"
    # The planner expects far too few rows of the one and far too many of the other, so it starts with the wrong way.
    misjudged = [f"{alias}.id % 2 = 0", f"{alias}.id % 300 > 297"]
    condition = rng.choice([f"{alias}.c0 = {keys[0]}", f"{alias}.c0 IN ({', '.join(keys)})", f"{alias}.amount > 120",
                            *misjudged * 2,
                            f"{alias}.c0 IN (SELECT {other_alias}.c0 FROM {other.sql} WHERE {few})",
                            f"NOT EXISTS (SELECT FROM {other.sql} WHERE {other_alias}.id = {alias}.id + 3)", "", ""])
    if not condition:
        join, condition = rng.choice([(f"JOIN {other.sql} ON {other_alias}.c0 = {alias}.c0", few),
                                      (f"LEFT JOIN {other.sql} ON {other_alias}.id = {alias}.amount",
                                       f"{alias}.c0 = {keys[0]}")])
        source = replace(source, sql=f"{source.sql} {join}", columns=source.columns + other.columns)
    if maker.chance(0.3):
        condition += f" AND {ex.condition(rng, source.columns)}"
    ids = [column for column in source.columns if column.sql.endswith(".id")]
    return replace(source, sql=f"FROM {source.sql} WHERE {condition}"), alias, ids


def select(maker: QueryMaker) -> Select:
    rng = maker.rng
    order = rng.choice(["id", "amount"])
    source, alias, ids = rows_of_keys(maker, order)
    key = next(column for column in source.columns if column.sql == f"{alias}.{order}")
    sort = f"ORDER BY {key.sql}{rng.choice(['', ' DESC'])}"
    count = rng.choice([1, 3, 20, 200])
    offset = rng.choice(["", "", " OFFSET 7"])
    kind = rng.choice(["total"] * 4 + ["ties", "with ties", "exists", "extreme", "unordered", "groups", "distinct"])

    if kind in ("exists", "extreme"):
        value = f"EXISTS (SELECT {source.sql})::int" if kind == "exists" else \
            f"(SELECT {rng.choice(['min', 'max'])}({key.sql}) {source.sql})"
        return Select([Value(value, dt.INT4)], "", 1)

    if kind in ("groups", "distinct"):
        groups, keyword = Select([key], source.sql, source.rows), "SELECT DISTINCT"
        if kind == "groups":
            groups = Select([key, Value("count(*)", dt.INT8)], f"{source.sql} GROUP BY {key.sql}", source.rows)
            keyword = "SELECT"
        page = maker.subquery(groups, keyword, f" {sort} LIMIT {count}{offset}")
        return Select([Value("row_number() OVER ()", dt.INT8), *page.columns], f"FROM {page.sql}", source.rows)

    outputs = [key, *ids, *maker.some_values(source.columns, [0, 2])]
    suffix = {"total": f" {sort}, {', '.join(value.sql for value in ids)} LIMIT {count}{offset}",
              "ties": f" {sort} LIMIT {count}{offset}",
              "with ties": f" {sort} FETCH FIRST {count} ROWS WITH TIES",
              "unordered": f" LIMIT {count}"}[kind]
    page = maker.subquery(Select(outputs, source.sql, MAX_PRINTED_ROWS), suffix=suffix)
    place = Value("row_number() OVER ()", dt.INT8)
    # Which tied rows come is not defined, but none may come twice.
    repeats = Value(f"count(*) OVER (PARTITION BY {', '.join(value.sql for value in page.columns[1:1 + len(ids)])})",
                    dt.INT8)
    shown = {"total": [place, *page.columns], "ties": rng.choice([[place, page.columns[0]], [repeats]]),
             "with ties": list(page.columns), "unordered": [repeats]}[kind]
    return Select(shown, f"FROM {page.sql}", source.rows)
