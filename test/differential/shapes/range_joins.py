"""Joins on an equality and on comparisons, by which a hot key's rows are searched."""
import datatypes as dt
import expressions as ex
from features import Feature
from queries import MAX_JOIN_ROWS, QueryMaker, Select
from schema import Relation

QUERIES_PER_SCHEMA = 15
FEATURES = {
    "one bound": Feature(r"Range Cond: (?!.* AND )", 0.1),
    "two bounds": Feature(r"Range Cond: .* AND ", 0.1),
    "exclusion": Feature(r"Range Cond: .* <> ", 0.005),
    "outer join": Feature(r"Join Type: (Left|Right|Full)\n.*\n.*Range Cond", 0.05),
    "semi or anti join": Feature(r"Join Type: .*(Semi|Anti)\n.*\n.*Range Cond", 0.05),
}


def comparison(maker: QueryMaker, left: Relation, right: Relation) -> str:
    rng = maker.rng
    value = ex.any_value(rng, left.columns)
    partners = ex.of_family(right.columns, dt.family_of(value.type))
    if partners and maker.chance(0.4):
        low, high = (ex.any_value(rng, partners).sql for _ in range(2))
        middle = value.sql
    else:
        middle, low, high = (f"({ex.any_integer(rng, side.columns)} % 300)" for side in (left, right, right))
        if maker.chance(0.7):
            high = f"{low} + {rng.choice([0, 1, 5])}"
    return rng.choice([f"{middle} BETWEEN {low} AND {high}", f"{middle} > {low} AND {high} > {middle}",
                       f"{middle} {rng.choice(['<', '<=', '>', '>=', '<>'])} {low}"])


def select(maker: QueryMaker) -> Select:
    left, right = maker.join_input(), maker.join_input()
    tried = [maker.join_keys(left, right, 3 * MAX_JOIN_ROWS) for _ in range(6)]
    keys, pairs = max(filter(None, tried), key=lambda found: found[1], default=(["false"], 0))
    conditions = keys + [comparison(maker, *maker.rng.sample([left, right], 2))
                         for _ in range(maker.rng.choice([1, 1, 1, 2]))]
    conditions += [ex.residual(maker.rng, left.columns, right.columns)] * maker.chance(0.2)
    on = " AND ".join(conditions)

    kind = maker.rng.choice(["INNER", "LEFT", "RIGHT", "FULL", "EXISTS", "EXISTS", "NOT EXISTS", "NOT EXISTS"])
    if kind.endswith("EXISTS"):
        sql = f"{left.sql} WHERE {kind} (SELECT FROM {right.sql} WHERE {on})"
        return maker.projected(Relation(sql, left.columns, left.rows))
    joined = Relation(f"{left.sql} {kind} JOIN {right.sql} ON {on}", left.columns + right.columns,
                      pairs + left.rows + right.rows)
    return maker.grouped(joined, ["plain"])
