#!/usr/bin/env python3
"""Counts with Callgrind the instructions that skewsalt adds to short queries, and to planning large ones.

usage: instructions.py [--only REGEX] DIRECTORY

Creates a cluster in DIRECTORY unless there is one, and runs each case in a single-user server.
Needs valgrind, and initdb and postgres on PATH with skewsalt installed. Run it as an ordinary user.
"""
import argparse
import re
import subprocess
from pathlib import Path

CALLS = 10
WARM_UP = 7

# Each table has a skewed key to the next, and the first has a name.
SCHEMA = [f"CREATE TABLE t{n} AS SELECT id, 'n' || id AS name, floor(exp(id * 7919 % 10007 / 10007.0 * ln(10000)))::int"
          f" AS up FROM generate_series(1, 20000) id; ALTER TABLE t{n} ADD PRIMARY KEY (id), ADD UNIQUE (name);"
          f" CREATE INDEX ON t{n} (up)" for n in range(12)] + ["VACUUM ANALYZE"]


def chain(tables: int) -> str:
    return "t0" + "".join(f" JOIN t{n} ON t{n}.id = t{n - 1}.up" for n in range(1, tables))


# A query, and the value of its parameter.
SHORT = {
    "point": ("SELECT * FROM t0 WHERE id = $1", "9000"),
    "total": ("SELECT count(*), max(id) FROM t0 WHERE up = $1", "900"),
    "tenant": ("SELECT count(*) FROM t0 WHERE up = (SELECT current_setting('app.tenant')::int) AND id > $1", "0"),
    "page": ("SELECT * FROM t0 WHERE up = $1 ORDER BY id DESC LIMIT 20", "900"),
    "by_name": ("SELECT t0.* FROM t1 JOIN t0 ON t0.up = t1.id WHERE t1.name = $1", "'n900'"),
    "join_2": (f"SELECT * FROM {chain(2)} WHERE t0.id = $1", "9000"),
    "join_4": (f"SELECT * FROM {chain(4)} WHERE t0.id = $1", "9000"),
    "join_8": (f"SELECT * FROM {chain(8)} WHERE t0.id = $1", "9000"),
}
LARGE = {
    "values": "INSERT INTO t0 VALUES " + ", ".join(f"({n}, 'x', {n})" for n in range(1000)),
    "in_list": f"SELECT up, count(*) FROM t0 WHERE id IN ({', '.join(map(str, range(1000)))}) GROUP BY up",
    "union": " UNION ALL ".join(f"SELECT up + {n} FROM t0 WHERE id < {n}" for n in range(50)),
    "report": f"SELECT t7.name, count(DISTINCT t0.name) FROM {chain(8)} GROUP BY 1",
}


def run_server(directory: Path, statements: list[str], settings: list[str], tool: list[str]) -> None:
    command = [*tool, "postgres", "--single", "-D", str(directory), *(f"--{each}" for each in settings), "postgres"]
    log = subprocess.run(command, input="\n".join(statements) + "\n", capture_output=True, text=True, check=True).stderr
    if "ERROR" in log:
        raise SystemExit(log)


def count(directory: Path, cases: dict[str, list[str]], settings: list[str]) -> dict[str, float]:
    """A case is its set-up and then one statement. Callgrind writes a file at each call of pg_backend_pid()."""
    script, mark = [], "SELECT pg_backend_pid()"
    for name, (*setup, statement) in cases.items():
        warm_up, calls = (1, 1) if name in LARGE else (WARM_UP, CALLS)
        script += setup + [statement] * warm_up + [mark] + [statement] * calls + [mark, mark]
    scope = ["--toggle-collect=pg_plan_query"] if set(cases) <= set(LARGE) else []
    output = directory / "callgrind"
    run_server(directory, script, ["compute_query_id=on", "jit=off", "app.tenant=900", *settings],
               ["valgrind", "--tool=callgrind", "--dump-before=pg_backend_pid", f"--callgrind-out-file={output}",
                *scope])

    def total(part: int) -> int:
        return int(re.findall(r"^totals: (\d+)", Path(f"{output}.{part}").read_text(), re.MULTILINE)[0])

    return {name: (total(3 * n + 2) - total(3 * n + 3)) / (1 if name in LARGE else CALLS)
            for n, name in enumerate(cases)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", help="the cases whose names match")
    parser.add_argument("directory", type=Path)
    arguments = parser.parse_args()
    if not arguments.directory.exists():
        subprocess.run(["initdb", "--no-locale", "--no-sync", arguments.directory], check=True, capture_output=True)
        run_server(arguments.directory, SCHEMA, ["fsync=off"], [])

    short = {}
    for name, (query, value) in SHORT.items():
        short[name] = [query.replace("$1", value)]
        short[f"{name}_prepared"] = [f"PREPARE {name} AS {query}", f"EXECUTE {name} ({value})"]
    loaded = "shared_preload_libraries=skewsalt"
    servers: list[list[str]] = [[], [loaded, "skewsalt.enabled=off"], [loaded]]
    print(f"{'':18}{'core':>12}{'off':>9}{'on':>9}")
    for group in short, {name: [f"EXPLAIN {query}"] for name, query in LARGE.items()}:
        if cases := {name: case for name, case in group.items() if re.search(arguments.only, name)}:
            core, off, on = (count(arguments.directory, cases, settings) for settings in servers)
            for name in cases:
                added = "".join(f"{each[name] / core[name] - 1:+9.1%}" for each in (off, on))
                print(f"{name:18}{core[name]:12,.0f}{added}")


if __name__ == "__main__":
    main()
