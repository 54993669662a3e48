"""The same tables and queries in DuckDB's own in-memory storage."""
import math
import re
import tempfile
import time
from threading import Timer
from typing import Any

from postgres import Database

import duckdb  # type: ignore[import]

# DuckDB would keep the padding of a char(n), and then find no match for a constant. The cast to text drops it.
TABLES = """
SELECT relname, string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum),
    string_agg(attname || CASE WHEN atttypid = 'bpchar'::regtype THEN '::text' ELSE '' END, ', ' ORDER BY attnum)
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace GROUP BY relname"""


class Duck:
    def __init__(self, source: Database, threads: int) -> None:
        self.version: str = duckdb.__version__
        self.connection = duckdb.connect(config={"threads": threads})
        for line in source.run(TABLES):
            table, columns, values = line.split("|")
            with tempfile.NamedTemporaryFile() as file:
                source.psql(["-o", file.name, "-c", f"COPY (SELECT {values} FROM {table}) TO STDOUT (FORMAT csv)"])
                self.connection.execute(f"CREATE TABLE {table} ({columns})")
                self.connection.execute(f"COPY {table} FROM '{file.name}' (FORMAT csv, HEADER false)")

    def time(self, query: str) -> tuple[float, list[tuple[Any, ...]]]:
        started = time.perf_counter()
        rows = self.connection.execute(query).fetchall()
        return time.perf_counter() - started, rows

    def time_within(self, query: str, seconds: int) -> tuple[float, list[tuple[Any, ...]]] | None:
        """As time(), but None for a query that takes longer."""
        watchdog = Timer(seconds, self.connection.interrupt)
        watchdog.start()
        try:
            return self.time(query)
        except duckdb.InterruptException:
            return None
        finally:
            watchdog.cancel()

    @staticmethod
    def agrees(rows: list[tuple[Any, ...]], psql_rows: list[str]) -> bool:
        """DuckDB averages in floating point, so numbers need only be close."""
        def comparable(value: Any) -> tuple[str, float]:
            text = {"True": "t", "False": "f", "None": ""}.get(str(value), str(value))
            return ("", float(text)) if re.fullmatch(r"-?[\d.]+", text) else (text, 0)

        ours = sorted([comparable(value) for value in row] for row in rows)
        theirs = sorted([comparable(value) for value in row.split("|")] for row in psql_rows)
        return len(ours) == len(theirs) and all(
            a[0] == b[0] and math.isclose(a[1], b[1]) for x, y in zip(ours, theirs) for a, b in zip(x, y))
