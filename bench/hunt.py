"""Races a query with skewsalt off and on in one connection, often enough that a short one's loss shows."""
from dataclasses import dataclass

from postgres import Database, QueryFailed, Settings, set_commands
from workload import Query

# A query is no ordinary one if core takes longer, or expects more rows.
CORE_SECONDS = 1
MAX_ROWS = 100_000
# Each side runs for about this long.
RACE_SECONDS = 0.1
MAX_ROUNDS = 30
SLOWER_BY = 1.2


@dataclass(frozen=True)
class Race:
    query: Query
    core: float
    salted: float
    fault: str = ""

    def is_lost(self) -> bool:
        return self.salted > self.core * SLOWER_BY


def best_times(database: Database, query: Query, settings: Settings, rounds: int) -> tuple[float, float]:
    turns = [command for enabled in ("off", "on")
             for command in (f"SET skewsalt.enabled = {enabled}", r"\timing on", query.sql, r"\timing off")]
    lines = database.run(*set_commands(settings), r"\o /dev/null", *turns * rounds)
    seconds = [float(line.split()[1]) / 1000 for line in lines]
    return min(seconds[0::2]), min(seconds[1::2])


def race(database: Database, query: Query, settings: Settings) -> Race | None:
    """None if the query is unfit to race."""
    off = settings | {"skewsalt.enabled": "off"}
    try:
        if database.plan(query.sql, off)["Plan Rows"] > MAX_ROWS:
            return None
        core = database.time_within(query.sql, off, CORE_SECONDS)
    except QueryFailed:
        return None
    if core is None or len(core.rows) > MAX_ROWS:
        return None
    try:
        salted = database.time(query.sql, settings | {"statement_timeout": f"{10 * CORE_SECONDS}s"})
    except QueryFailed as failure:
        return Race(query, core.seconds, 10 * CORE_SECONDS, failure.message)
    result = Race(query, core.seconds, salted.seconds, "" if salted.rows == core.rows else "the rows differ")
    if result.fault or (core.seconds > RACE_SECONDS and not result.is_lost()):
        return result
    rounds = min(max(round(RACE_SECONDS / core.seconds), 2), MAX_ROUNDS)
    return Race(query, *best_times(database, query, settings, rounds))
