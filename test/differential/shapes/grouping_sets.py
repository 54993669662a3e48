"""ROLLUP, CUBE and GROUPING SETS with every kind of aggregate, GROUPING() and HAVING."""
from dataclasses import replace
from random import Random

import datatypes as dt
import expressions as ex
from features import SPILLED, Feature
from queries import MAX_PRINTED_ROWS, QueryMaker, Select
from schema import Value

QUERIES_PER_SCHEMA = 12
ANALYZED_SHARE = 0.5
SETS = r"\(SaltedAggregate\).*\n *Output: .*{}.*\n.*\n *Grouping Sets: "
FEATURES = {
    "grouping sets": Feature(r"Grouping Sets: ", 0.5),
    "in parallel": Feature("Parallel Custom Scan " + SETS.format(""), 0.1),
    "empty set": Feature(r"Grouping Sets: \(\)", 0.3),
    "GROUPING()": Feature(SETS.format(r"GROUPING\("), 0.1),
    "DISTINCT aggregate": Feature(SETS.format(r"\(DISTINCT"), 0.05),
    "percentile": Feature(SETS.format("percentile_"), 0.03),
    "spilled": Feature(SPILLED, 0.005),
}


def some_sets(rng: Random, keys: list[str]) -> tuple[str, int]:
    """A GROUP BY clause that names every key, and at least as many sets as it has."""
    def subset() -> str:
        return f"({', '.join(rng.sample(keys, rng.randint(0, len(keys))))})"

    listed, rest = ", ".join(keys), ", ".join(keys[1:] or keys)
    sets = [subset() for _ in range(rng.randint(1, 3))] + rng.choice([keys, [f"({listed})"]])
    return rng.choice([(f"ROLLUP ({listed})", len(keys) + 1), (f"CUBE ({listed})", 2 ** len(keys)),
                       (f"{keys[0]}, CUBE ({rest})", 2 ** len(keys)), (f"ROLLUP (({listed}))", 2),
                       (f"DISTINCT ROLLUP ({keys[0]}), ROLLUP ({listed})", 2 * len(keys) + 2),
                       *[(f"GROUPING SETS ({', '.join(sets)})", len(sets))] * 2])


def select(maker: QueryMaker) -> Select:
    rng = maker.rng
    source = maker.source(rng.choice([1, 1, 1, 2]), MAX_PRINTED_ROWS)
    keys = maker.some_values(source.columns, [1, 2, 2, 3])
    names = [key.sql for key in keys]
    clause, nsets = some_sets(rng, names)
    kinds = maker.aggregate_kinds()

    outputs = [ex.aggregate(rng, source.columns, kinds) for _ in range(rng.choice([0, 1, 1, 2, 4]))]
    outputs += [replace(key, is_exact=False, top_share=1) for key in keys if not outputs or maker.chance(0.9)]
    if maker.chance(0.5):
        outputs.append(Value(f"grouping({', '.join(rng.sample(names, rng.randint(1, len(names))))})", dt.INT4))
    body = f"FROM {source.sql} GROUP BY {clause}"
    if maker.chance(0.3):
        key = rng.choice(names)
        body += " HAVING " + rng.choice(["count(*) > 2", f"grouping({key}) = 1", f"({key}) IS NULL OR count(*) < 3"])
    return Select(outputs, body, nsets * (source.rows + 1))
