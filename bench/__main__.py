"""Measures skewsalt against core on the server that the PG* variables name, and checks the rows.

It replaces the databases named skewsalt_bench_*, and writes bench.md and bench.svg.
"""
import argparse
import os
import re
import sys
from pathlib import Path

import workload
from benchmark import Benchmark
from experiments import EXPERIMENTS
from postgres import Database, QueryFailed
from suite_experiments import SUITE_EXPERIMENTS, loaded
from suites import SUITES


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("names", nargs="*", help="run only queries whose name starts with one of these")
    parser.add_argument("--rows", type=int, default=workload.FULL_SIZE,
                        help="size of the largest table (default: %(default)s)")
    parser.add_argument("--runs", type=int, default=3, help="runs of each timing (default: %(default)s)")
    parser.add_argument("--workers", type=int, default=1, help="workers beside the leader (default: %(default)s)")
    parser.add_argument("--only", action="append", choices=[*SUITE_EXPERIMENTS, *EXPERIMENTS],
                        help="run this experiment; may be repeated")
    for name, suite in SUITES.items():
        parser.add_argument(f"--{name}", dest=name, type=Path, metavar="DIR", help=f"a folder of {suite.title}'s files")
    parser.add_argument("--hunted", type=int, default=300, help="random queries for each suite (default: %(default)s)")
    parser.add_argument("--results", type=Path, default=Path("results"), help="where the report goes")
    args = parser.parse_args()
    if args.rows < 10_000 or args.runs < 1 or args.workers < 0:
        parser.error("--rows must be at least 10000, --runs at least 1 and --workers at least 0")
    args.folders = {name: folder for name in SUITES if (folder := getattr(args, name))}
    for name, folder in args.folders.items():
        if missing := SUITES[name].missing_files(folder):
            parser.error(f"{folder} lacks {', '.join(missing)}")
        if empty := [query.name for query in SUITES[name].read_queries(folder) if not query.sql]:
            parser.error(f"in {folder}, {', '.join(empty)} holds no query")
    if not args.folders and set(args.only or []) & set(SUITE_EXPERIMENTS):
        parser.error(f"that experiment needs one of {', '.join(f'--{name}' for name in SUITES)}")
    args.only = args.only or [*SUITE_EXPERIMENTS, *EXPERIMENTS]
    args.queries = [query for query in workload.read_queries() if query.name.startswith(tuple(args.names or [""]))]
    if not args.queries:
        parser.error("no query has such a name")
    return args


def describe_method(bench: Benchmark) -> str:
    version, buffers = Database("postgres").run("SHOW server_version", "SHOW shared_buffers")
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [os.uname().machine]
    settings = ", ".join(f"`{name} = {value}`" for name, value in {"shared_buffers": buffers, **bench.settings}.items())
    return (f"PostgreSQL {version} on {os.cpu_count()} cores of {processor[0]}, with {settings}. The largest table "
            f"has {bench.rows:,} rows. Each time is the median of {bench.runs} runs, each in a new connection.")


def measure(bench: Benchmark, chosen: list[str]) -> None:
    if on_suites := [SUITE_EXPERIMENTS[name] for name in chosen if name in SUITE_EXPERIMENTS]:
        for suite in bench.folders:
            with loaded(bench, suite) as (database, queries):
                for experiment in on_suites:
                    experiment(bench, suite, database, queries)
    for name in chosen:
        if name in EXPERIMENTS:
            EXPERIMENTS[name](bench)


def main() -> int:
    args = parse_arguments()
    reads_words = {"speed", "balance", "scaling"} & set(args.only) and any("words" in each.sql for each in args.queries)
    if reads_words and not workload.DICTIONARY.exists():
        sys.exit("the real_ queries need a dictionary; run: sudo apt-get install dict-gcide")
    bench = Benchmark(args.queries, args.rows, args.runs,
                      {"max_parallel_workers_per_gather": str(args.workers), "work_mem": "64MB", "jit": "off"},
                      args.folders, args.hunted)
    args.results.mkdir(exist_ok=True)
    try:
        bench.write("# Benchmark", "", describe_method(bench))
        measure(bench, args.only)
    except QueryFailed as failure:
        bench.faults.append(str(failure))
    finally:
        (args.results / "bench.md").write_text("\n".join(bench.report + ["", *bench.faults]))
    if bench.chart:
        (args.results / "bench.svg").write_text(bench.chart)
    print("", *(bench.faults or ["All rows agree."]), f"The report is in {args.results}/bench.md.", sep="\n")
    return 1 if bench.faults else 0


if __name__ == "__main__":
    sys.exit(main())
