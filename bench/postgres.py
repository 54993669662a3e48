"""Runs and times statements through psql, on the server that the PG* variables name."""
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Settings = dict[str, str]
PlanNode = dict[str, Any]


class QueryFailed(Exception):
    def __init__(self, statement: str, message: str) -> None:
        super().__init__(f"{statement}\n{message}")
        self.message = message


@dataclass(frozen=True)
class Timing:
    seconds: float
    rows: list[str]


@dataclass(frozen=True)
class Database:
    name: str

    def psql(self, arguments: list[str], stdin: str = "") -> list[str]:
        done = subprocess.run(["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-d", self.name, *arguments],
                              input=stdin, capture_output=True, text=True)
        if done.returncode:
            raise QueryFailed(arguments[-1], done.stderr.strip())
        return done.stdout.splitlines()

    def run(self, *statements: str, stdin: str = "") -> list[str]:
        return self.psql([argument for statement in statements for argument in ("-c", statement)], stdin)

    def run_file(self, path: Path, **variables: float) -> None:
        self.psql([*(f"--set={name}={value}" for name, value in variables.items()), "-f", str(path)])

    def time(self, query: str, settings: Settings) -> Timing:
        """One run, in a new connection."""
        *rows, timing = self.run(*set_commands(settings), r"\timing on", query)
        return Timing(float(timing.split()[1]) / 1000, sorted(rows))

    def time_within(self, query: str, settings: Settings, seconds: int) -> Timing | None:
        """As time(), but None for a query that takes longer."""
        try:
            return self.time(query, settings | {"statement_timeout": f"{seconds}s"})
        except QueryFailed as failure:
            if "statement timeout" not in failure.message:
                raise
            return None

    def latency(self, query: str, value: str, protocol: str, calls: int, settings: Settings) -> float:
        """The mean seconds of a call through pgbench, with the value for $1."""
        define = value if protocol == "simple" else value.strip("'")
        options = " ".join(f"-c {name}={setting}" for name, setting in settings.items())
        with tempfile.NamedTemporaryFile("w") as script:
            print(query.replace("$1", ":value"), file=script, flush=True)
            command = ["pgbench", "-n", f"-f{script.name}", f"-M{protocol}", f"-t{calls}", f"-Dvalue={define}"]
            output = subprocess.run([*command, self.name], env=os.environ | {"PGOPTIONS": options},
                                    stdout=subprocess.PIPE, text=True, check=True).stdout
        return 1 / float(re.findall(r"tps = ([\d.]+)", output)[0])

    def plan(self, query: str, settings: Settings, *options: str) -> PlanNode:
        lines = self.run(*set_commands(settings), f"EXPLAIN ({', '.join([*options, 'FORMAT JSON'])}) {query}")
        plan: PlanNode = json.loads("".join(lines))[0]["Plan"]
        return plan

    def cost(self, query: str, settings: Settings) -> float:
        return float(self.plan(query, settings)["Total Cost"])

    def salted_nodes(self, query: str, settings: Settings) -> list[PlanNode]:
        """Runs the query, and returns what its salted nodes report."""
        return [node for node in walk(self.plan(query, settings, "ANALYZE", "VERBOSE", "TIMING OFF"))
                if node.get("Custom Plan Provider", "").startswith("Salted")]

    def tables(self) -> list[str]:
        return self.run("SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = 'public'")


def set_commands(settings: Settings) -> list[str]:
    return ["LOAD 'skewsalt'", *(f"SET {name} = '{value}'" for name, value in settings.items())]


def walk(node: PlanNode) -> Iterator[PlanNode]:
    yield node
    for child in node.get("Plans", []):
        yield from walk(child)


def create_database(name: str) -> Database:
    Database("postgres").run(f"DROP DATABASE IF EXISTS {name}", f"CREATE DATABASE {name} TEMPLATE template0 LOCALE 'C'")
    return Database(name)
