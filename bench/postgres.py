"""Runs and times statements through psql, on the server that the PG* variables name."""
import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Settings = dict[str, str]
PlanNode = dict[str, Any]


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
            sys.exit(f"{arguments[-1]}\n{done.stderr.strip()}")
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
        except SystemExit as failure:
            if "statement timeout" not in str(failure):
                raise
            return None

    def cost(self, query: str, settings: Settings) -> float:
        lines = self.run(*set_commands(settings), f"EXPLAIN (FORMAT JSON) {query}")
        return float(json.loads("".join(lines))[0]["Plan"]["Total Cost"])

    def salted_nodes(self, query: str, settings: Settings) -> list[PlanNode]:
        """Runs the query, and returns what its salted nodes report."""
        lines = self.run(*set_commands(settings), f"EXPLAIN (ANALYZE, VERBOSE, TIMING OFF, FORMAT JSON) {query}")
        return [node for node in walk(json.loads("".join(lines))[0]["Plan"])
                if node.get("Custom Plan Provider", "").startswith("Salted")]


def set_commands(settings: Settings) -> list[str]:
    return ["LOAD 'skewsalt'", *(f"SET {name} = '{value}'" for name, value in settings.items())]


def walk(node: PlanNode) -> Iterator[PlanNode]:
    yield node
    for child in node.get("Plans", []):
        yield from walk(child)


def create_database(name: str) -> Database:
    Database("postgres").run(f"DROP DATABASE IF EXISTS {name}", f"CREATE DATABASE {name} TEMPLATE template0 LOCALE 'C'")
    return Database(name)
