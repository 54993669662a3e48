"""The measurements on other people's benchmarks, for each one whose folder was given."""
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import geometric_mean, median

import hunt
import ordinary
from benchmark import CORE, SALTED, SUMMARIES, UNSALTED, Benchmark
from postgres import Database, create_database
from suites import SUITES
from workload import Query, settle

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


def time_query(bench: Benchmark, database: Database, query: Query) -> list[float]:
    """The seconds of core, of skewsalt, and of skewsalt knowing no hot keys."""
    first = database.time_within(query.sql, bench.settings | CORE, TIME_LIMIT)
    if first and first.seconds < REPEAT_UNDER:
        return bench.time(database, query, [CORE, SALTED, UNSALTED], first.rows)[0]
    core, rows = (first.seconds, first.rows) if first else (TIME_LIMIT, None)
    unsalted = database.time_within(query.sql, bench.settings | UNSALTED, TIME_LIMIT)
    if unsalted and unsalted.seconds < REPEAT_UNDER:
        return [core, *bench.time(database, query, [SALTED, UNSALTED], rows)[0]]
    return [core, *bench.time(database, query, [SALTED], rows)[0], unsalted.seconds if unsalted else TIME_LIMIT]


def time_suite(bench: Benchmark, name: str, database: Database, queries: list[Query]) -> None:
    duck = bench.copy_to_duckdb(database)
    bench.start_table(SUITES[name].title, f"Seconds, with the speed-up over core. A query that takes over {TIME_LIMIT} "
                      f"s counts as that, and its rows are not checked. {SUITES[name].note}",
                      "Query", "Core", "skewsalt", "No hot keys", *([f"DuckDB {duck.version}"] if duck else []))
    speedups = []
    for query in queries:
        core, *others = time_query(bench, database, query)
        if duck:
            first = duck.time_within(query.sql, TIME_LIMIT)
            others.append(first if first > REPEAT_UNDER else median(duck.time(query.sql)[0] for _ in range(bench.runs)))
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
