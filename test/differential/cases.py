"""A case is a random query, a way of running it, and the settings for skewsalt's side."""
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

from queries import QueryMaker, Select
from schema import Relation
from shape import Shape

# Nested loops over tables without statistics would take most of the test's time.
CORE_SETTINGS = {"skewsalt.enabled": "off", "max_parallel_workers_per_gather": "0", "enable_nestloop": "off"}
FORCED_SETTINGS = {"skewsalt.enabled": "on", "skewsalt.force": "on", "parallel_setup_cost": "0",
                   "min_parallel_index_scan_size": "0", "jit_above_cost": "0", "jit_optimize_above_cost": "-1",
                   "jit_inline_above_cost": "-1"}
UNFORCED_SETTINGS = {"skewsalt.enabled": "on", "jit": "off"}
# Most of the tables are so small that skewsalt would leave them to core.
OVERESTIMATE = ("UPDATE pg_class SET reltuples = reltuples * {} "
                "WHERE relnamespace = 'differential'::regnamespace AND reltuples > 0")
# None leaves the default.
SETTING_CHOICES: dict[str, Sequence[str | None]] = {
    "max_parallel_workers_per_gather": ["0", "0", "1", "1", "2", "2", "4"],
    "max_parallel_workers": [None] * 8 + ["0", "1"],
    "min_parallel_table_scan_size": ["0"] * 5 + ["64kB", None],
    "parallel_tuple_cost": ["0", "0", "0", None],
    "parallel_leader_participation": [None, None, None, "off"],
    "work_mem": ["64kB", "64kB", "64kB", "256kB", "1MB", None, "64MB"],
    "hash_mem_multiplier": [None, "1"],
    "enable_partitionwise_join": [None, "on"],
    "enable_partitionwise_aggregate": [None, None, "on"],
    "enable_nestloop": [None, "off"],
    "enable_seqscan": [None] * 15 + ["off"],
    "jit": [None] * 60 + ["on"],
    "transaction_isolation": [None] * 9 + ["serializable"],
    "skewsalt.adaptive": [None, None, "off"],
    "skewsalt.salt_buckets": [None] * 4 + ["1", "2", "7", "1024"],
    "skewsalt.hot_threshold": [None, None, "0.001", "0.2", "1"],
    "skewsalt.split_factor": [None, None, "1"],
    "skewsalt.split_min_size": [None, "0"],
}
# Makes a query of the case's shape.  It takes QueryMaker's last two arguments.
SelectMaker = Callable[..., Select]


@dataclass(frozen=True)
class Case:
    setup: list[str]
    query: str
    # Statements that follow the query; their rows count too.
    fetches: list[str] = field(default_factory=list)
    # Reduces the rows to what SQL defines of them.
    defined: Callable[[list[str]], Any] = sorted
    settings: dict[str, str] = field(default_factory=dict)
    # Whether it also runs under EXPLAIN ANALYZE.
    is_analyzed: bool = False
    # Whether advise() and profile() get it too.
    is_diagnosed: bool = False


def plain(rng: Random, select: SelectMaker) -> Case:
    return Case([], select().sql())


def failing(rng: Random, select: SelectMaker) -> Case:
    return Case([], select(may_fail=True).sql())


def ordered(rng: Random, select: SelectMaker) -> Case:
    query = select()
    order = [f"{i + 1}{rng.choice(['', ' DESC', ' NULLS FIRST'])}" for i in range(len(query.outputs))]
    rng.shuffle(order)
    limit = rng.choice(["", " LIMIT 1", " LIMIT 10", " LIMIT 10", " LIMIT 500 OFFSET 3"])
    return Case([], f"{query.sql(sortable=True)} ORDER BY {', '.join(order)}{limit}", defined=list)


def abandoned(rng: Random, select: SelectMaker) -> Case:
    return Case([], f"{select().sql()} LIMIT {rng.choice([0, 1, 5, 2000])}", defined=len)


def prepared(rng: Random, select: SelectMaker) -> Case:
    mode = rng.choice(["force_generic_plan", "force_generic_plan", "force_custom_plan"])
    return Case([f"SET LOCAL plan_cache_mode = {mode}",
                 f"PREPARE q (int) AS {select('$1').sql()}"],
                "EXECUTE q (0)", ["EXECUTE q (NULL)", "EXECUTE q (1)"])


def correlated(rng: Random, select: SelectMaker) -> Case:
    query = select("p").sql()
    parameters = "(VALUES (0), (NULL), (1), (1)) parameters (p)"
    return Case([], rng.choice([
        f"SELECT p, s.* FROM {parameters} LEFT JOIN LATERAL ({query} OFFSET 0) s ON true",
        f"SELECT p, (SELECT sum(hashtext(s::text)) FROM ({query}) s) FROM {parameters}",
        f"SELECT p, (SELECT count(s::text) FROM ({query} LIMIT 3) s) FROM {parameters}",
    ]))


def rescanned(rng: Random, select: SelectMaker) -> Case:
    """The inner side of a nested loop, which may hold a Gather; a semi join leaves each scan unfinished."""
    query = select().sql()
    # The planner expects one of these rows, so it sees no gain in materializing the inner side.
    outer = "(SELECT * FROM (VALUES (1), (200), (3), (40)) v (n) WHERE sign(n) = 1) v"
    return Case([], rng.choice([
        f"SELECT * FROM {outer} LEFT JOIN ({query} OFFSET 0) s ON true",
        f"SELECT * FROM {outer} WHERE EXISTS (SELECT FROM ({query} OFFSET 0) s WHERE hashtext(s::text) % (n + 1) = n)",
    ]))


def appended(rng: Random, select: SelectMaker) -> Case:
    branches = [f"SELECT s::text FROM ({select().sql()}) s" for _ in range(2)]
    return Case([], " UNION ALL ".join(branches))


def cursor(rng: Random, select: SelectMaker) -> Case:
    query = select().sql()
    if rng.random() < 0.5:
        return Case([], f"DECLARE c NO SCROLL CURSOR FOR {query}", ["FETCH 1 c", "FETCH 70 c", "FETCH ALL c"])
    return Case([], f"DECLARE c SCROLL CURSOR FOR {query}",
                ["MOVE 5 c", "MOVE ABSOLUTE 0 c", "FETCH ALL c", "FETCH BACKWARD ALL c"])


def restricted(rng: Random, select: SelectMaker) -> Case:
    """Row-level security applies to this role."""
    return Case(["SET LOCAL ROLE pg_read_all_data"], select().sql())


def hinted(rng: Random, select: SelectMaker) -> Case:
    """A hint that does not fit its query only warns."""
    alias = rng.choice(["r0", "r1"])
    hints = [f"BROADCAST({alias})", f"SHUFFLE_HASH({alias})", f"SKEW({alias}, c0, (0, 1, NULL))",
             rng.choice(["REPARTITION(3)", "REPARTITION(5, r0.c0)", "REPARTITION_BY_RANGE(4, r0.c2)",
                         "REBALANCE", "REBALANCE(4, r0.c1)", "COALESCE(2)"])]
    comment = f"/*+ {' '.join(rng.sample(hints, rng.choice([1, 2, 3])))} */"
    return Case(["SET LOCAL client_min_messages = error", f"SET LOCAL skewsalt.force = {rng.choice(['on', 'off'])}"],
                select().sql().replace("SELECT", f"SELECT {comment}", 1))


def written(rng: Random, select: SelectMaker) -> Case:
    """The table is compared afterwards, and then rolled back."""
    write = select()
    return Case([], write.body, [f"SELECT md5(t::text) FROM {write.outputs[0].sql} t"])


FORM_WEIGHTS = {plain: 22, failing: 4, ordered: 5, abandoned: 2, prepared: 2, correlated: 2, rescanned: 2,
                appended: 1, cursor: 1, restricted: 2, hinted: 4}


def random_cases(shape: Shape, seed: int, tables: Sequence[Relation]) -> tuple[Case, Case]:
    """One query, forced and unforced."""
    rng = Random(f"{shape.name} {seed}")
    setup: list[str] = []

    def select(parameter: str | None = None, may_fail: bool = False) -> Select:
        maker = QueryMaker(rng, tables, parameter, may_fail and shape.may_fail)
        query = shape.select(maker)
        setup.extend(maker.setup)
        return query

    # A hint asks for a plan, whatever rows that plan meets.
    weights = FORM_WEIGHTS | {hinted: 0, prepared: 8} if shape.is_poisoned else FORM_WEIGHTS
    form = written if shape.writes else rng.choices(list(weights), list(weights.values()))[0]
    choices = {**SETTING_CHOICES, **shape.settings}
    chosen = {name: value for name, values in choices.items() if (value := rng.choice(values))}
    case = form(rng, select)
    is_read_only_select = case.query.startswith("SELECT") and "nextval" not in case.query
    forced = replace(case, setup=setup + case.setup, settings=FORCED_SETTINGS | chosen,
                     is_analyzed=rng.random() < shape.analyzed_share,
                     is_diagnosed=rng.random() < 0.15 and is_read_only_select)
    overestimate = [OVERESTIMATE.format(rng.choice([30, 1000]))] if rng.random() < 0.5 else []
    settings = rng.choice([{}, chosen]) | UNFORCED_SETTINGS
    return forced, replace(forced, setup=overestimate + forced.setup, settings=settings, is_analyzed=False)
