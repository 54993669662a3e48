"""Measures skewsalt against core on the server that the PG* variables name, and checks the rows.

It replaces the databases named skewsalt_bench_*, and writes bench.md and bench.svg.
"""
import argparse
import os
import re
import sys
from pathlib import Path

import jcch
import workload
from experiments import EXPERIMENTS, Benchmark
from postgres import Database


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("names", nargs="*", help="run only queries whose name starts with one of these")
    parser.add_argument("--rows", type=int, default=workload.FULL_SIZE,
                        help="size of the largest table (default: %(default)s)")
    parser.add_argument("--runs", type=int, default=3, help="runs of each timing (default: %(default)s)")
    parser.add_argument("--workers", type=int, default=1, help="workers beside the leader (default: %(default)s)")
    parser.add_argument("--only", action="append", choices=EXPERIMENTS, help="run this experiment; may be repeated")
    parser.add_argument("--jcch", type=Path, metavar="DIR", help="a clone of ldbc/dbgen.JCC-H, to run JCC-H too")
    parser.add_argument("--results", type=Path, default=Path("results"), help="where the report goes")
    args = parser.parse_args()
    if args.rows < 10_000 or args.runs < 1 or args.workers < 0:
        parser.error("--rows must be at least 10000, --runs at least 1 and --workers at least 0")
    if args.jcch and not jcch.is_generator(args.jcch):
        parser.error(f"{args.jcch} is not a clone of ldbc/dbgen.JCC-H")
    if "jcch" in (args.only or []) and not args.jcch:
        parser.error("the jcch experiment needs --jcch")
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


def main() -> int:
    args = parse_arguments()
    if any("words" in query.sql for query in args.queries) and not workload.DICTIONARY.exists():
        sys.exit("the real_ queries need a dictionary; run: sudo apt-get install dict-gcide")
    bench = Benchmark(args.queries, args.rows, args.runs,
                      {"max_parallel_workers_per_gather": str(args.workers), "work_mem": "64MB", "jit": "off"},
                      args.jcch)
    bench.write("# Benchmark", "", describe_method(bench))
    args.results.mkdir(exist_ok=True)
    for name in args.only or EXPERIMENTS:
        EXPERIMENTS[name](bench)
        (args.results / "bench.md").write_text("\n".join(bench.report + ["", *bench.faults]))
        if bench.chart:
            (args.results / "bench.svg").write_text(bench.chart)
    print("", *(bench.faults or ["All rows agree."]), f"The report is in {args.results}/bench.md.", sep="\n")
    return 1 if bench.faults else 0


if __name__ == "__main__":
    sys.exit(main())
