"""Joins on an OR of equalities, on a search in a text, on a range or on any condition, mostly with no key."""
import expressions as ex
from features import Feature
from queries import MAX_JOIN_ROWS, QueryMaker, Select
from schema import Relation
from shapes.range_joins import comparison

QUERIES_PER_SCHEMA = 15
FEATURES = {
    "alternatives": Feature(r"Search Cond: .* OR ", 0.05),
    "text": Feature(r"Search Cond: .*(~~|strpos)", 0.03),
    "range alone": Feature(r"Join Type: .*\n *Range Cond", 0.03),
    "every pair": Feature(r"Join Type: .*\n *Join Filter", 0.02),
}
MAX_SIDE_ROWS = 700


def alternatives(maker: QueryMaker, left: Relation, right: Relation) -> str:
    arms = [maker.join_keys(left, right, MAX_JOIN_ROWS) for _ in range(maker.rng.choice([2, 2, 3, 6]))]
    return "(" + " OR ".join(" AND ".join(arm[0]) if arm else "false" for arm in arms) + ")"


def text_search(maker: QueryMaker, whole: Relation, part: Relation) -> str:
    rng = maker.rng
    text, sought = (f"({ex.any_value(rng, side.columns).sql})::text" for side in (whole, part))
    sought = f'left({sought}, {rng.choice([1, 2, 3, 9])}) COLLATE "C"'
    return rng.choice([f"{text} LIKE '%' || {sought} || '_%'", f"{text} ILIKE {sought} || '%%'",
                       f"strpos({text}, {sought}) > 0"])


def few_rows(maker: QueryMaker) -> Relation:
    return min((maker.join_input() for _ in range(8)), key=lambda side: (side.rows > MAX_SIDE_ROWS) * side.rows)


def select(maker: QueryMaker) -> Select:
    rng = maker.rng
    left, right = few_rows(maker), few_rows(maker)
    on = rng.choice([alternatives, alternatives, text_search, comparison])(maker, *rng.sample([left, right], 2))
    if maker.chance(0.3):
        on += f" {rng.choice(['AND', 'OR'])} {ex.residual(rng, left.columns, right.columns)}"
    if left.rows * right.rows > MAX_SIDE_ROWS ** 2 * 4:
        on = " AND ".join((maker.join_keys(left, right, MAX_JOIN_ROWS) or [["false"]])[0] + [f"({on})"])

    kind = rng.choice(["INNER", "LEFT", "RIGHT", "EXISTS", "NOT EXISTS"])
    if kind.endswith("EXISTS"):
        sql = f"{left.sql} WHERE {kind} (SELECT FROM {right.sql} WHERE {on})"
        return maker.projected(Relation(sql, left.columns, left.rows))
    joined = Relation(f"{left.sql} {kind} JOIN {right.sql} ON {on}", left.columns + right.columns,
                      (left.rows + 1) * (right.rows + 1))
    return maker.grouped(joined, ["plain"])
