"""The steps whose times give the constants of src/planner/cost/costs.h.

A step is the difference between two queries that do all else alike.  Core's own costs are not in proportion to time:
it charges several times less for hashing than for sorting.  So each of our steps is priced at the rate of the step of
core's that it competes with.
"""
from dataclasses import dataclass, field
from math import log2
from pathlib import Path

from postgres import Database, Settings

STARTS = 2000
SERIAL = {"max_parallel_workers_per_gather": "0"}
CORE = SERIAL | {"skewsalt.enabled": "off"}
FORCED = SERIAL | {"skewsalt.force": "on"}

SCAN = "SELECT sum(a) FROM facts"
SUMS = "SELECT sum(a), sum(b), sum(c), sum(d), max(a) FROM facts"
SELF_JOIN = "SELECT sum(f.a + g.a) FROM facts f JOIN facts g ON f.most = g.most"
TWO_SCANS = f"SELECT ({SCAN}), ({SCAN} WHERE most >= 0)"


@dataclass(frozen=True)
class Step:
    name: str
    query: str
    baseline: str
    count: float  # how many more times the query takes the step than its baseline does
    settings: Settings
    rival: str = ""  # the name of a step of core's
    includes: dict[str, float] = field(default_factory=dict)  # earlier steps whose time is taken off, and how often


def grouped(key: str, aggregate: str = "sum(a)") -> str:
    return f"SELECT count(x) FROM (SELECT {aggregate} FROM facts GROUP BY {key} OFFSET 0) AS groups (x)"


def joined(table: str, key: str) -> str:
    """Using a nearly unique column of each side keeps the planner from counting duplicates before the join."""
    return f"SELECT sum(most::bigint + weight) FROM facts JOIN {table} k ON k.id = facts.{key}"


def repeated(query: str) -> str:
    return f"DO $$ BEGIN FOR i IN 1..{STARTS} LOOP PERFORM {query}; END LOOP; END $$"


def core_steps(rows: int) -> list[Step]:
    return [
        Step("scan", SCAN, "SELECT 1", rows, CORE),
        Step("sum", SUMS, SCAN, 4 * rows, CORE),
        Step("group, few keys", grouped("few"), SCAN, rows, CORE),
        Step("group, many keys", grouped("most"), SCAN, rows, CORE),
        Step("join, few keys", joined("few_keys", "few"), SCAN, rows, CORE),
        Step("join, many keys", SELF_JOIN, TWO_SCANS, rows, CORE),
        Step("sort", "SELECT sum(a) FROM (SELECT a FROM facts ORDER BY most) s", SCAN, rows, CORE),
    ]


def salted_steps(rows: int) -> list[Step]:
    """Each is named after its constant."""
    return [
        Step("NODE_STARTUP", repeated("count(DISTINCT id) FROM few_keys GROUP BY weight"), repeated("FROM few_keys"),
             STARTS, FORCED, "scan"),
        Step("KERNEL_STEP", SUMS, SCAN, 4 * rows, FORCED, "sum"),
        Step("SCANNED_ROW", SCAN, "SELECT 1", rows, FORCED, "scan", {"KERNEL_STEP": 1}),
        Step("KERNEL_KEY", grouped("few"), SCAN, rows, FORCED, "group, few keys"),
        Step("GENERAL_KEY", grouped("few_numeric"), SCAN, rows, FORCED, "group, few keys"),
        Step("EXCHANGE_TRIP", grouped("many"), grouped("few"), rows, FORCED, "group, many keys"),
        Step("FINISHED_GROUP", grouped("most"), grouped("many"), rows * 7 / 8, FORCED, "group, many keys"),
        Step("SORT_COMPARISON", grouped("many", "json_agg(a)"), grouped("many"), rows * log2(rows / 128), FORCED,
             "sort"),
        Step("JOINED_ROW", joined("repeated_keys", "few"), joined("few_keys", "few"), 10 * rows, FORCED,
             "join, few keys", {"KERNEL_STEP": 1}),
        Step("TABLE_INSERT", SELF_JOIN, TWO_SCANS, rows, FORCED, "join, many keys", {"KERNEL_KEY": 2, "JOINED_ROW": 1}),
    ]


def load(database: Database, rows: int) -> None:
    database.run_file(Path(__file__).with_name("calibration.sql"), rows=rows)
