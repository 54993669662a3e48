"""The measurements on other people's benchmarks, for each one whose folder was given."""
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import geometric_mean, median
from typing import TYPE_CHECKING

import hunt
import ordinary
from benchmark import CORE, SALTED, SUMMARIES, UNSALTED, Benchmark
from postgres import Database, create_database
from suites import SUITES
from workload import Query, settle

if TYPE_CHECKING:
    from duck import Duck

TIME_LIMIT = 30
# A longer run is steady enough to be timed once.
REPEAT_UNDER = 2


@contextmanager
def loaded(bench: Benchmark, name: str) -> Iterator[tuple[Database, list[Query]]]:
    suite, folder = SUITES[name], bench.folders[name]
    print(f"Loading {suite.title}...", flush=True)
    database = create_database("skewsalt_bench_suite")
    suite.load(database, folder)
    database.run("VACUUM (FREEZE, ANALYZE)")
    settle(database)
    yield database, suite.read_queries(folder)
    Database("postgres").run(f"DROP DATABASE {database.name}")


def time_query(bench: Benchmark, database: Database, query: Query) -> tuple[list[float], list[str]]:
    """The seconds of core, of skewsalt, and of skewsalt knowing no hot keys, and the rows."""
    first = database.time_within(query.sql, bench.settings | CORE, TIME_LIMIT)
    if first and first.seconds < REPEAT_UNDER:
        return bench.time(database, query, [CORE, SALTED, UNSALTED], first.rows)
    unsalted = database.time_within(query.sql, bench.settings | UNSALTED, TIME_LIMIT)
    repeats = unsalted is not None and unsalted.seconds < REPEAT_UNDER
    variants = [SALTED, UNSALTED] if repeats else [SALTED]
    times, rows = bench.time(database, query, variants, first.rows if first else None)
    if not repeats:
        times.append(unsalted.seconds if unsalted else TIME_LIMIT)
    return [first.seconds if first else TIME_LIMIT, *times], rows


def time_in_duckdb(bench: Benchmark, duck: "Duck", query: Query, rows: list[str]) -> float:
    """Its types and its choice among ties differ, so its rows are only counted."""
    first = duck.time_within(query.sql, TIME_LIMIT)
    if first is None:
        return TIME_LIMIT
    if len(first[1]) != len(rows):
        bench.faults.append(f"{query.name}: DuckDB gives {len(first[1])} rows for {len(rows)}")
    return first[0] if first[0] > REPEAT_UNDER else median(duck.time(query.sql)[0] for _ in range(bench.runs))


def time_suite(bench: Benchmark, name: str, database: Database, queries: list[Query]) -> None:
    duck = bench.copy_to_duckdb(database)
    bench.start_table(SUITES[name].title, f"Seconds, with the speed-up over core. A query that takes over {TIME_LIMIT} "
                      f"s counts as that, and its rows are not checked. {SUITES[name].note}",
                      "Query", "Core", "skewsalt", "No hot keys", *([f"DuckDB {duck.version}"] if duck else []))
    speedups = []
    for query in queries:
        (core, *others), rows = time_query(bench, database, query)
        if duck:
            others.append(time_in_duckdb(bench, duck, query, rows))
        speedups.append([core / seconds for seconds in others])
        bench.write_row(query.name, f"{core:.3f}", *(f"{seconds:.3f} ({core / seconds:.1f}x)" for seconds in others))
    for title, summary in SUMMARIES.items():
        bench.write_row(title, "", *(f"{summary(column):.2f}x" for column in zip(*speedups)))


def hunt_in_suite(bench: Benchmark, name: str, database: Database, queries: list[Query]) -> None:
    schema = ordinary.read_schema(database, queries)
    bench.start_table(f"Ordinary queries on {SUITES[name].title}'s tables", "Milliseconds, planning included, for the "
                      "random queries that skewsalt slows by over a fifth. The settings are the server's defaults.",
                      "Query", "Core", "skewsalt", "Text")
    races = []
    for seed in range(bench.hunted):
        if race := hunt.race(database, ordinary.ordinary_query(schema, seed), {}):
            races.append(race)
            if race.fault:
                bench.faults.append(f"{race.query.sql}: {race.fault}")
            elif race.is_lost():
                bench.write_row(race.query.name, f"{race.core * 1000:.2f}", f"{race.salted * 1000:.2f}",
                                f"`{race.query.sql}`")
    if speedups := [race.core / race.salted for race in races]:
        bench.write("", f"Of {len(races)} queries, {sum(race.is_lost() for race in races)} are slower. The speed-up is "
                    f"{geometric_mean(speedups):.2f}x by geometric mean, {median(speedups):.2f}x at the median, and "
                    f"{min(speedups):.2f}x at worst.")


SUITE_EXPERIMENTS = {"suites": time_suite, "hunt": hunt_in_suite}
