"""ORDER BY with every kind of LIMIT and OFFSET.  Each row is numbered, so their order is compared too."""
from dataclasses import replace

import datatypes as dt
from features import SPILLED, Feature
from queries import QueryMaker, Select
from schema import Value
from shapes.windows import ordering, some_columns, unique_rows

QUERIES_PER_SCHEMA = 16
SETTINGS = {"skewsalt.split_min_size": ["0", "0", "8kB"]}
FEATURES = {
    "SaltedSort": Feature(r"\(SaltedSort\)", 0.6),
    "in parallel": Feature(r"Parallel Custom Scan \(SaltedSort", 0.1),
    "offset": Feature(r"Offset: ", 0.1),
    "limit": Feature(r"Limit: ", 0.2),
    "spilled": Feature(SPILLED, 0.005),
}


def select(maker: QueryMaker) -> Select:
    rng = maker.rng
    rows = unique_rows(maker)
    keys = some_columns(maker, rows, [1, 1, 2, 3])
    offset = rng.choice(["", "", " OFFSET 3", f" OFFSET {rng.randint(0, int(rows.source.rows))}"])
    count = rng.choice([1, 10, 10, 300, 2000])
    if maker.chance(0.3):
        # Tied rows may come in any order, so only the keys can be shown.
        shown = [replace(key, is_exact=False) for key in keys]
        limit = f" FETCH FIRST {count} ROWS {rng.choice(['ONLY', 'WITH TIES'])}"
    else:
        shown = rows.unique + some_columns(maker, rows, [0, 1, 2])
        keys += rows.unique
        limit = rng.choice(["", f" LIMIT {count}", f" LIMIT {count}"])
    page = maker.subquery(Select(shown, f"FROM {rows.source.sql}", rows.source.rows),
                          suffix=f" ORDER BY {ordering(rng, keys)}{offset}{limit}")
    return Select([Value("row_number() OVER ()", dt.INT8), *page.columns], f"FROM {page.sql}", page.rows)
