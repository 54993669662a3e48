"""What the experiments share: the options, the tables, the timing and the report."""
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean, median
from typing import TYPE_CHECKING

import workload
from postgres import Database, Settings, create_database
from workload import Query

if TYPE_CHECKING:
    from duck import Duck

CORE = {"skewsalt.enabled": "off"}
SALTED: Settings = {}
# No key is hot, but rows are still aggregated early and oversized partitions are still split.
UNSALTED = {"skewsalt.hot_threshold": "1"}
SUMMARIES: dict[str, Callable[[Sequence[float]], float]] = {
    "Geometric mean": geometric_mean, "Median": median, "Worst": min}


@dataclass
class Benchmark:
    queries: list[Query]
    rows: int
    runs: int
    settings: Settings
    folders: dict[str, Path]  # by the name of the suite
    hunted: int
    report: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    chart: str | None = None
    databases: dict[int, Database] = field(default_factory=dict)

    def write(self, *lines: str) -> None:
        self.report += lines
        print(*lines, sep="\n", flush=True)

    def write_row(self, *cells: str) -> None:
        self.write(f"| {' | '.join(cells)} |")

    def start_table(self, title: str, method: str, *headings: str) -> None:
        self.write("", f"## {title}", "", method, "")
        self.write_row(*headings)
        self.write_row("---", *["---:"] * (len(headings) - 1))

    def skewed_queries(self) -> list[Query]:
        return [query for query in self.queries if not query.is_control]

    def database(self, rows: int) -> Database:
        if rows not in self.databases:
            print(f"Loading {rows:,} rows...", flush=True)
            self.databases[rows] = create_database(f"skewsalt_bench_{len(self.databases)}")
            workload.load(self.databases[rows], rows, any("words" in query.sql for query in self.queries))
        workload.settle(self.databases[rows])
        return self.databases[rows]

    def time(self, database: Database, query: Query, variants: list[Settings],
             expected: list[str] | None = None) -> tuple[list[float], list[str]]:
        """The median seconds of each variant, run in turn, and the rows, on which all must agree."""
        rounds = [[database.time(query.sql, self.settings | variant) for variant in variants]
                  for _ in range(self.runs)]
        rows = rounds[0][0].rows if expected is None else expected
        if any(timing.rows != rows for timings in rounds for timing in timings):
            self.faults.append(f"{query.name}: the rows differ")
        return [median(timing.seconds for timing in timings) for timings in zip(*rounds)], rows

    def copy_to_duckdb(self, database: Database) -> "Duck | None":
        """None where DuckDB is not installed."""
        if not find_spec("duckdb"):
            return None
        from duck import Duck
        print("Copying the tables to DuckDB...", flush=True)
        return Duck(database, threads=int(self.settings["max_parallel_workers_per_gather"]) + 1)
