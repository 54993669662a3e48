"""JCC-H's tables and queries, made by a clone of its generator, github.com/ldbc/dbgen.JCC-H.

The generator is under the TPC's licence, so the project holds none of its files.
"""
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from postgres import Database
from workload import Query, settle

PRIMARY_KEYS = {"region": "r_regionkey", "nation": "n_nationkey", "part": "p_partkey", "supplier": "s_suppkey",
                "customer": "c_custkey", "partsupp": "ps_partkey, ps_suppkey", "orders": "o_orderkey",
                "lineitem": "l_orderkey, l_linenumber"}
QUERY_COUNT = 22


def is_generator(clone: Path) -> bool:
    return (clone / "dss.ddl").is_file() and (clone / "skew").is_dir()


def run(directory: Path, *command: str) -> str:
    return subprocess.run(command, cwd=directory, env=os.environ | {"DSS_QUERY": "queries"}, check=True,
                          stdout=subprocess.PIPE, text=True).stdout


def in_postgres_dialect(text: str) -> str:
    """qgen ends a query with its row limit, and has one that creates a view for itself."""
    text = " ".join(re.sub(r"--.*", "", text).split())
    text = re.sub(r"; drop view \w+;", ";", text)
    text = re.sub(r"^create view (\w+ \(.*?\)) as (.*?);", r"with \1 as not materialized (\2)", text)
    text = re.sub(r"; first -1$", "", text)
    text = re.sub(r"; first (\d+)$", r" limit \1", text)
    return re.sub(r"\bday \(\d\)", "day", text)


def load(database: Database, clone: Path) -> list[Query]:
    """Loads scale factor 1 with its skew, and returns the queries with their skewed parameters."""
    with tempfile.TemporaryDirectory() as name:
        copy = Path(shutil.copytree(clone, Path(name) / "generator"))
        run(copy, "make", "-s", "CC=gcc -w", "dbgen", "qgen")
        run(copy, "./dbgen", "-k", "-s", "1", "-f", "-q")
        database.run_file(copy / "dss.ddl")
        for table, key in PRIMARY_KEYS.items():
            # Each line ends with a delimiter, which COPY would take for one more column.
            database.run(rf"\copy {table} FROM PROGRAM 'sed s/.$// {copy}/{table}.tbl' DELIMITER '|'",
                         f"ALTER TABLE {table} ADD PRIMARY KEY ({key})")
        database.run("VACUUM (FREEZE, ANALYZE)")
        settle(database)
        return [Query(f"Q{number}", in_postgres_dialect(run(copy, "./qgen", "-k", "-s", "1", "-r", "1", str(number))))
                for number in range(1, QUERY_COUNT + 1)]
