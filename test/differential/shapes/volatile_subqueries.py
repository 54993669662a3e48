"""Aggregates of a subquery that draws from a sequence, so that the answer tells how often it ran."""
import datatypes as dt
import expressions as ex
from features import Feature
from queries import MAX_PRINTED_ROWS, QueryMaker, Select
from schema import Value

QUERIES_PER_SCHEMA = 4
FEATURES = {"beside a salted node": Feature(r"\A(?=[\s\S]*nextval)[\s\S]*Custom Scan \(Salted", 0.3)}


def select(maker: QueryMaker) -> Select:
    source = maker.source(maker.rng.choice([1, 2, 2, 2, 3]), MAX_PRINTED_ROWS)
    columns = maker.often_one_table(source.columns)

    def draw() -> str:
        sequence = f"s{maker.rng.randrange(10**9)}"
        maker.setup += [f"CREATE SEQUENCE {sequence}", f"GRANT USAGE ON {sequence} TO PUBLIC"]
        return f"(SELECT nextval('{sequence}') + 0 * coalesce({ex.any_integer(maker.rng, columns)}, 0))"

    # Neither depends on the sequences' first values, which a rescan moves.
    if maker.chance(0.3):
        key = ex.printable(ex.any_value(maker.rng, columns), sortable=True)
        return Select([Value(f"count(DISTINCT {draw()})", dt.INT8)], f"FROM {source.sql} GROUP BY {key}", source.rows)
    return Select([Value(f"max({draw()}) - min({draw()})", dt.INT8), Value("count(*)", dt.INT8)],
                  f"FROM {source.sql}", 1)
