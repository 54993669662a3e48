"""Fills in the outline of a query that has an expression which fails for some rows."""
from collections.abc import Sequence

import datatypes as dt
from poison import FACTS, OWNER_COUNT, OWNERS, poison
from queries import QueryMaker, Select
from schema import Value

OWNER_FILTERS = ["true", "true", "o.region = 3", "o.id = 1", "o.id < 5", "o.state = 7", "o.state + o.region < 0",
                 "o.id % 2 = 1 AND o.id % 4 = 1 AND o.id % 8 = 1"]
FACT_FILTERS = ["NOT f.is_bad", "f.divisor <> 0", "f.digits <> 'n/a'", "f.digits NOT LIKE 'n%'",
                f"f.owner < {OWNER_COUNT}", "f.digits ~ '^[0-9]+$'", "f.id < 600"]


def fill_in(maker: QueryMaker, outlines: Sequence[str]) -> Select:
    """An outline gives two integers.  It may use these, where f is a row of {facts} and o one of {owners}:

    {poison}       fails for a bad f
    {view}         is {facts} with such an expression as its column "risk"
    {good}         is true for no bad f
    {some_owners}  is a condition on o
    """
    rng = maker.rng
    outline = rng.choice(outlines)
    expression = poison(rng, "f", maker.parameter)
    view = f"(SELECT f.*, {expression} AS risk FROM {FACTS} f)"
    if "{view}" in outline and not maker.parameter and maker.chance(0.5):
        name = f"v{rng.randrange(10**9)}"
        maker.setup.append(f"CREATE VIEW {name} AS {view}")
        view = name
    sql = outline.format(facts=FACTS, owners=OWNERS, poison=expression, view=view, good=rng.choice(FACT_FILTERS),
                         some_owners=rng.choice(OWNER_FILTERS))
    return Select([Value(f"s.x{i}::int8", dt.INT8) for i in range(2)], f"FROM ({sql}) s (x0, x1)", OWNER_COUNT)
