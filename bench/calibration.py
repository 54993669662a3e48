"""The steps whose times give the constants of src/planner/costs.h.

A step is the difference between two queries that do all else alike.  Core's steps tell how long one of its cost units
takes, and that converts the time of ours.
"""
from dataclasses import dataclass
from math import log2
from pathlib import Path

from postgres import Database, Settings

STARTS = 2000
SERIAL = {"max_parallel_workers_per_gather": "0"}
CORE = SERIAL | {"skewsalt.enabled": "off"}
FORCED = SERIAL | {"skewsalt.force": "on"}
LOOPS = CORE | {"enable_hashjoin": "off", "enable_mergejoin": "off", "enable_memoize": "off"}

SCAN = "SELECT sum(a) FROM facts"
FILTERED = f"{SCAN} WHERE a >= 0 AND b >= 0 AND c >= 0 AND d >= 0"
SUMS = "SELECT sum(a), sum(b), sum(c), sum(d), max(a) FROM facts"


@dataclass(frozen=True)
class Step:
    name: str
    query: str
    baseline: str
    count: float  # how many more times the query takes the step than its baseline does
    settings: Settings


def grouped(key: str, aggregate: str = "sum(a)") -> str:
    return f"SELECT count(x) FROM (SELECT {aggregate} FROM facts GROUP BY {key} OFFSET 0) AS groups (x)"


def joined(table: str, key: str) -> str:
    """Summing a nearly unique column keeps the planner from counting duplicates before the join."""
    return f"SELECT sum(most), sum(weight) FROM facts JOIN {table} k ON k.id = facts.{key}"


def repeated(query: str) -> str:
    return f"DO $$ BEGIN FOR i IN 1..{STARTS} LOOP PERFORM {query}; END LOOP; END $$"


def core_steps(rows: int) -> list[Step]:
    return [
        Step("Scanning and summing a row", SCAN, "SELECT 1", rows, CORE),
        Step("An operator in a filter", FILTERED, SCAN, 4 * rows, CORE),
        Step("Grouping a row", grouped("few"), SCAN, rows, CORE),
        Step("Probing a small hash table", joined("few_keys", "few"), SCAN, rows, CORE),
        Step("Probing a large hash table", joined("keys", "many"), SCAN, rows, CORE),
        Step("Sorting a row", "SELECT sum(a) FROM (SELECT a FROM facts ORDER BY most) s", SCAN, rows, CORE),
        Step("An index lookup", joined("indexed_keys", "many"), SCAN, rows, LOOPS),
    ]


def salted_steps(rows: int) -> list[Step]:
    """Each is named after its constant."""
    return [
        Step("NODE_STARTUP", repeated("count(*) FROM few_keys GROUP BY weight"), repeated("FROM few_keys"), STARTS,
             FORCED),
        Step("SCANNED_ROW", SCAN, "SELECT 1", rows, FORCED),
        Step("KERNEL_OPERATOR", FILTERED, SCAN, 4 * rows, FORCED),
        Step("KERNEL_STEP", SUMS, SCAN, 4 * rows, FORCED),
        Step("KERNEL_KEY", grouped("few"), SCAN, rows, FORCED),
        Step("GENERAL_KEY", grouped("few_numeric"), SCAN, rows, FORCED),
        Step("EXCHANGE_TRIP", grouped("many"), grouped("few"), rows, FORCED),
        Step("FINISHED_GROUP", grouped("most"), grouped("many"), rows * 7 / 8, FORCED),
        Step("SORT_COMPARISON", grouped("few", "array_agg(a ORDER BY most)"), grouped("few"), rows * log2(rows / 100),
             FORCED),
        Step("JOINED_ROW", joined("repeated_keys", "few"), joined("few_keys", "few"), 10 * rows, FORCED),
        Step("TABLE_INSERT", "SELECT sum(f.a + g.a) FROM facts f JOIN facts g ON f.most = g.most",
             f"SELECT ({SCAN}), ({SCAN} WHERE most >= 0)", rows, FORCED),
    ]


def load(database: Database, rows: int) -> None:
    database.run_file(Path(__file__).with_name("calibration.sql"), rows=rows)
