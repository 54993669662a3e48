"""Other people's benchmarks, loaded from folders that the user has generated or downloaded.

They have licences of their own, so the project holds none of their files.
"""
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from postgres import Database
from workload import Query

JCCH_KEYS = {"region": "r_regionkey", "nation": "n_nationkey", "part": "p_partkey", "supplier": "s_suppkey",
             "customer": "c_custkey", "partsupp": "ps_partkey, ps_suppkey", "orders": "o_orderkey",
             "lineitem": "l_orderkey, l_linenumber"}
# Core would need an hour for all 146 queries.
STATS_CEB_STEP = 3


@dataclass(frozen=True)
class Suite:
    title: str
    note: str
    files: list[str]  # patterns, each of which must match in the folder
    load: Callable[[Database, Path], None]
    read_queries: Callable[[Path], list[Query]]

    def missing_files(self, folder: Path) -> list[str]:
        return [pattern for pattern in self.files if not any(folder.glob(pattern))]


def query_files(folder: Path) -> list[Query]:
    paths = sorted(folder.glob("q*.sql"), key=lambda path: (list(map(int, re.findall(r"\d+", path.stem))), path.stem))
    return [Query(path.stem, " ".join(re.sub(r"--.*", "", path.read_text()).split())) for path in paths]


def load_jcch(database: Database, folder: Path) -> None:
    database.run_file(folder / "dss.ddl")
    for table, key in JCCH_KEYS.items():
        # Each line ends with a delimiter, which COPY would take for one more column.
        database.run(f"COPY {table} FROM STDIN (DELIMITER '|')", f"ALTER TABLE {table} ADD PRIMARY KEY ({key})",
                     stdin=(folder / f"{table}.tbl").read_text().replace("|\n", "\n"))


def in_postgres_dialect(text: str) -> str:
    """qgen ends a query with its row limit, and has one that creates a view for itself."""
    text = re.sub(r"; drop view \w+;", ";", text)
    text = re.sub(r"^create view (\w+ \(.*?\)) as (.*?);", r"with \1 as not materialized (\2)", text)
    text = re.sub(r"; first -1$", "", text)
    text = re.sub(r"; first (\d+)$", r" limit \1", text)
    return re.sub(r"\bday \(\d\)", "day", text)


def jcch_queries(folder: Path) -> list[Query]:
    return [Query(query.name, in_postgres_dialect(query.sql)) for query in query_files(folder)]


def load_dsb(database: Database, folder: Path) -> None:
    database.run_file(folder / "create_tables.sql")
    for table in database.tables():
        database.run(f"COPY {table} FROM STDIN (DELIMITER '|', NULL '')",
                     stdin=(folder / f"{table}.dat").read_text(encoding="latin1"))
    database.run_file(folder / "dsb_index_pg.sql")


def load_stats(database: Database, folder: Path) -> None:
    database.run_file(folder / "stats.sql")
    for path in folder.glob("*.csv"):
        if path.stem.lower() in database.tables():
            database.run(f"COPY {path.stem} FROM STDIN (FORMAT csv, HEADER)", stdin=path.read_text())
    database.run_file(folder / "stats_index.sql")


def stats_queries(folder: Path) -> list[Query]:
    """Each line is a count, two bars, and a query."""
    lines = (folder / "stats_CEB.sql").read_text().splitlines()
    return [Query(f"q{number}", line.split("||")[1]) for number, line in enumerate(lines, 1)][::STATS_CEB_STEP]


SUITES = {
    "stats-ceb": Suite("STATS-CEB", "Every third query, with the benchmark's indexes.",
                       ["stats.sql", "stats_index.sql", "stats_CEB.sql", "*.csv"], load_stats, stats_queries),
    "jcch": Suite("JCC-H", "With primary keys only. These figures derive from TPC-H, and are not comparable with "
                  "published TPC-H results.", ["dss.ddl", "q*.sql", *(f"{table}.tbl" for table in JCCH_KEYS)],
                  load_jcch, jcch_queries),
    "dsb": Suite("DSB", "With the benchmark's indexes. These figures derive from TPC-DS, and are not comparable with "
                 "published TPC-DS results.", ["create_tables.sql", "dsb_index_pg.sql", "q*.sql", "*.dat"],
                 load_dsb, query_files),
}
