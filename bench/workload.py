"""The benchmark's tables and queries."""
import gzip
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from postgres import Database

HERE = Path(__file__).parent
# The text of the GCIDE dictionary, from Debian's dict-gcide.
DICTIONARY = Path("/usr/share/dictd/gcide.dict.dz")
# At this size the dictionary is loaded whole, and below it in proportion.
FULL_SIZE = 10_000_000


@dataclass(frozen=True)
class Query:
    name: str
    sql: str
    is_control: bool = False


SWEEP_QUERIES = [
    Query("aggregate", "SELECT key, count(*) AS n, sum(value) FROM sweep_facts GROUP BY key "
                       "ORDER BY n DESC, key LIMIT 10"),
    Query("distinct", "SELECT key, count(DISTINCT value) AS n FROM sweep_facts GROUP BY key "
                      "ORDER BY n DESC, key LIMIT 10"),
    Query("join", "SELECT count(*), sum(value + weight) FROM sweep_facts JOIN sweep_keys USING (key)"),
]


def read_queries() -> list[Query]:
    text = (HERE / "queries.sql").read_text()
    return [Query(name, sql, bool(control))
            for name, control, sql in re.findall(r"^-- (\w+)( control)?\n(.*);$", text, re.MULTILINE)]


def dictionary_words(fraction: float) -> Iterator[str]:
    r"""COPY's line for each word.  An entry starts at an unindented "Headword \Spelling\" line."""
    lines = gzip.decompress(DICTIONARY.read_bytes()).split(b"\n")
    entry = position = 0
    for line in lines[:round(len(lines) * fraction)]:
        if re.match(rb"[A-Za-z].* \\", line):
            entry, position = entry + 1, 0
        for word in re.findall(rb"[a-z]+", line.lower()):
            position += 1
            yield f"{entry}\t{position}\t{word.decode()}\n"


def load(database: Database, rows: int, with_dictionary: bool) -> None:
    database.run_file(HERE / "schema.sql", rows=rows)
    if with_dictionary:
        database.run("CREATE TABLE words (entry int, position int, word text)", "COPY words FROM STDIN",
                     "CREATE TABLE headwords AS SELECT entry, word FROM words WHERE position = 1",
                     "VACUUM (FREEZE, ANALYZE) words, headwords",
                     stdin="".join(dictionary_words(rows / FULL_SIZE)))
    settle(database)


def load_sweep(database: Database, rows: int, share: float) -> None:
    database.run_file(HERE / "sweep.sql", rows=rows, share=share)
    settle(database)


def settle(database: Database) -> None:
    """Leaves the tables in shared buffers, with nothing to write out during a timing."""
    database.run("CREATE EXTENSION IF NOT EXISTS pg_prewarm", "CHECKPOINT",
                 "SELECT pg_prewarm(oid) FROM pg_class WHERE relnamespace = 'public'::regnamespace")
