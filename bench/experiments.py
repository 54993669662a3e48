"""The measurements on our own tables.  Each adds a section to the report, and prints its rows as they come."""
import heapq
from statistics import median

import calibration
import instructions
import workload
from benchmark import CORE, SALTED, SUMMARIES, UNSALTED, Benchmark
from chart import speedup_chart
from postgres import Database, PlanNode, create_database

SWEEP_SHARES = (0, 0.1, 0.5, 0.9, 0.99)
PROJECTED_PARTICIPANTS = (8, 64)
SHORT_QUERY_CALLS = 1000


def speed(bench: Benchmark) -> None:
    database = bench.database(bench.rows)
    duck = bench.copy_to_duckdb(database)
    series = ["skewsalt", "no hot keys", *([f"DuckDB {duck.version}"] if duck else [])]
    bench.start_table("Speed", "Seconds, with the speed-up over core. \"No hot keys\" is skewsalt with "
                      "`hot_threshold = 1`, and the last column is its time over skewsalt's.",
                      "Query", "Core", *series, "Gain from salt")
    speedups = {}
    for query in bench.queries:
        (core, *others), rows = bench.time(database, query, [CORE, SALTED, UNSALTED])
        if duck:
            timings = [duck.time(query.sql) for _ in range(bench.runs)]
            others.append(median(seconds for seconds, _ in timings))
            if not duck.agrees(timings[0][1], rows):
                bench.faults.append(f"{query.name}: DuckDB's rows differ")
        speedups[query.name] = [core / seconds for seconds in others]
        note = "" if database.salted_nodes(query.sql, bench.settings) else " (core's plan)"
        bench.write_row(f"`{query.name}`{note}", f"{core:.2f}",
                        *(f"{seconds:.2f} ({core / seconds:.1f}x)" for seconds in others),
                        f"{others[1] / others[0]:.2f}x")
    if skewed := [speedups[query.name] for query in bench.skewed_queries()]:
        for name, summary in SUMMARIES.items():
            bench.write_row(f"{name}, without the controls", "",
                            *(f"{summary(column):.1f}x" for column in zip(*skewed)),
                            f"{summary([row[0] / row[1] for row in skewed]):.2f}x")
    bench.chart = speedup_chart(f"Speed-up over core, {bench.rows:,} rows", series, speedups)


def short(bench: Benchmark) -> None:
    database = create_database("skewsalt_bench_short")
    database.run(*instructions.SCHEMA)
    bench.start_table("Short queries", "Microseconds for a call through pgbench, without the library and with it. Each "
                      "is the mean of the fastest run.", "Query", "Protocol", "Core", "skewsalt", "Added")
    variants = [bench.settings | {"app.tenant": "900"} | {"session_preload_libraries": library}
                for library in ("", "skewsalt")]
    for name, (query, value) in instructions.SHORT.items():
        for protocol in "simple", "prepared":
            rounds = [[database.latency(query, value, protocol, SHORT_QUERY_CALLS, variant) for variant in variants]
                      for _ in range(bench.runs)]
            core, salted = (min(times[side] for times in rounds) for side in (0, 1))
            bench.write_row(f"`{name}`", protocol, f"{core * 1e6:.0f}", f"{salted * 1e6:.0f}",
                            f"{salted / core - 1:+.0%}")
    Database("postgres").run(f"DROP DATABASE {database.name}")


def skew(bench: Benchmark) -> None:
    database = create_database("skewsalt_bench_sweep")
    bench.start_table("Time against skew", "Seconds for core / skewsalt / no hot keys. The input, the groups "
                      "and the join's rows are as many at every share. A star marks core's own plan.",
                      "Top key's share", *(f"`{query.name}`" for query in workload.SWEEP_QUERIES))
    for share in SWEEP_SHARES:
        workload.load_sweep(database, bench.rows, share)
        cells = []
        for query in workload.SWEEP_QUERIES:
            times, _ = bench.time(database, query, [CORE, SALTED, UNSALTED])
            star = "" if database.salted_nodes(query.sql, bench.settings) else r" \*"
            cells.append(" / ".join(f"{seconds:.2f}" for seconds in times) + star)
        bench.write_row(f"{share:.0%}", *cells)
    Database("postgres").run(f"DROP DATABASE {database.name}")


def projected_imbalance(node: PlanNode, participants: int) -> float:
    """The busiest participant's work over the mean.

    Streamed rows are shared evenly, and then each participant claims the largest unit left when it is free.
    """
    loads = [float(node["Streamed Work"]) / participants] * participants
    for size in sorted(map(float, node["Unit Sizes"]), reverse=True):
        heapq.heapreplace(loads, loads[0] + size)
    return max(loads) * participants / sum(loads) if any(loads) else 1


def balance(bench: Benchmark) -> None:
    database = bench.database(bench.rows)
    bench.start_table("Work units", "The largest unit is measured, as a share of its node's work. The last columns are "
                      "a projection from the unit sizes: the busiest participant's work over the mean, if rows "
                      "that never cross the exchange spread evenly.",
                      "Query", "Node", "Largest unit", "Without salt",
                      *(f"At {participants}" for participants in PROJECTED_PARTICIPANTS))
    for query in bench.skewed_queries():
        unsalted = database.salted_nodes(query.sql, bench.settings | UNSALTED)
        salted = database.salted_nodes(query.sql, bench.settings)
        same_plan = [n["Custom Plan Provider"] for n in salted] == [n["Custom Plan Provider"] for n in unsalted]
        for i, node in enumerate(salted):
            if "Largest Unit" in node:
                bench.write_row(f"`{query.name}`", node["Custom Plan Provider"], f"{node['Largest Unit']:.1f}%",
                                f"{unsalted[i]['Largest Unit']:.1f}%" if same_plan else "other plan",
                                *(f"{projected_imbalance(node, n):.2f}" for n in PROJECTED_PARTICIPANTS))


def scaling(bench: Benchmark) -> None:
    small, full = bench.database(bench.rows // 10), bench.database(bench.rows)
    bench.start_table("Size and memory", "Seconds for skewsalt at a tenth of the size and at the full size. Memory is "
                      "the highest share of its budget that any node used at the full size.",
                      "Query", "`work_mem`", "A tenth", "Full", "Growth", "Memory")
    memories = [{"work_mem": "64MB"}, {"work_mem": "4MB"}]
    for query in bench.skewed_queries():
        before, after = (bench.time(database, query, memories, database.time(query.sql, bench.settings | CORE).rows)[0]
                         for database in (small, full))
        for memory, tenth, whole in zip(memories, before, after):
            used = [node["Peak Memory Usage"] / node["Memory Budget"]
                    for node in full.salted_nodes(query.sql, bench.settings | memory) if "Memory Budget" in node]
            bench.write_row(f"`{query.name}`", memory["work_mem"], f"{tenth:.3f}", f"{whole:.3f}",
                            f"{whole / tenth:.1f}x", f"{max(used):.0%}" if used else "core's plan")


def costs(bench: Benchmark) -> None:
    rows = bench.rows // 5
    database = create_database("skewsalt_bench_costs")
    calibration.load(database, rows)
    workload.settle(database)
    operator_cost = float(database.run("SHOW cpu_operator_cost")[0])

    def nanoseconds(step: calibration.Step) -> float:
        query, baseline = (min(database.time(sql, bench.settings | step.settings).seconds for _ in range(bench.runs))
                           for sql in (step.query, step.baseline))
        return (query - baseline) * 1e9 / step.count

    bench.start_table("Core's costs", f"Core's steps on {rows:,} rows, without workers. Costs are multiples of "
                      "`cpu_operator_cost`, and each time is that of the fastest run.",
                      "Step", "Nanoseconds", "Cost", "Nanoseconds for a cost of 1")
    rates = {}
    for step in calibration.core_steps(rows):
        query, baseline = (database.cost(sql, bench.settings | step.settings) for sql in (step.query, step.baseline))
        time, cost = nanoseconds(step), (query - baseline) / step.count / operator_cost
        rates[step.name] = time / cost
        bench.write_row(step.name, f"{time:.1f}", f"{cost:.1f}", f"{rates[step.name]:.1f}")

    bench.start_table("skewsalt's costs", "The constants of `src/planner/cost/costs.h`, each at its rival's rate.",
                      "Constant", "Nanoseconds", "Rival", "Cost")
    times: dict[str, float] = {}
    for step in calibration.salted_steps(rows):
        time = times[step.name] = nanoseconds(step) - sum(times[name] * n for name, n in step.includes.items())
        bench.write_row(f"`{step.name}`", f"{time:.1f}", step.rival, f"{time / rates[step.rival]:.2f}")
    Database("postgres").run(f"DROP DATABASE {database.name}")


EXPERIMENTS = {experiment.__name__: experiment for experiment in (speed, short, balance, scaling, skew, costs)}
