"""Runs a case on both sides, and compares what they give."""
import re
from collections import Counter
from functools import cache

from cases import CORE_SETTINGS, Case
from features import features_of
from schema import Schema
from session import CONNECTION_LOST, ServerError, Session
from shape import Shape

DATA_EXCEPTION = "22"
NOT_SUPPORTED = "0A000"
QUERY_CANCELED = "57014"
# To psql, this separator saves a round trip.
IN_ONE_MESSAGE = r" \; "
CLOSING = [IN_ONE_MESSAGE.join(["ROLLBACK", "DEALLOCATE ALL"])]

Result = list[str] | ServerError


class Fault(Exception):
    def __init__(self, case: Case, message: str) -> None:
        super().__init__(message)
        self.case = case


def opening(case: Case, settings: dict[str, str]) -> list[str]:
    assignments = [f"SET LOCAL {name} = '{value}'" for name, value in settings.items()]
    return [IN_ONE_MESSAGE.join(["BEGIN", *assignments]), *case.setup]


def run(session: Session, case: Case, settings: dict[str, str], statements: list[str]) -> Result:
    result: Result
    try:
        result = session.run_all(opening(case, settings) + statements)
    except ServerError as error:
        if error.sqlstate == CONNECTION_LOST:
            raise Fault(case, str(error)) from error
        result = error
    if warnings := session.run_all(CLOSING):
        raise Fault(case, "\n".join(warnings))
    return result


def is_data_exception(result: Result) -> bool:
    return isinstance(result, ServerError) and result.sqlstate.startswith(DATA_EXCEPTION)


def timed_out(result: Result) -> bool:
    return isinstance(result, ServerError) and result.sqlstate == QUERY_CANCELED


def describe(result: Result, other: Result) -> str:
    if isinstance(result, ServerError):
        return str(result)
    own = [] if isinstance(other, ServerError) else sorted((Counter(result) - Counter(other)).elements())
    return "\n    ".join([f"{len(result)} rows, {len(own)} of them only here", *(row[:200] for row in own[:5])])


def explain(session: Session, case: Case, options: str, overrides: dict[str, str] | None = None) -> Result:
    return run(session, case, case.settings | (overrides or {}), [f"EXPLAIN ({options}) {case.query}"])


def has_salted_node(plan: list[str]) -> bool:
    return any("Custom Scan (" in line for line in plan)


def is_cores_plan(session: Session, case: Case, plan: list[str]) -> bool:
    """A hint or an estimate can change a plan without adding a node of ours."""
    if has_salted_node(plan):
        return False
    core_plan = explain(session, case, "VERBOSE, COSTS OFF", {"skewsalt.enabled": "off"})
    return core_plan == [re.sub(r"  \(cost=[^)]*\)$", "", line) for line in plan]


def check_refusal(session: Session, case: Case, error: ServerError) -> None:
    """Core refuses a full join whose key turns out to be a constant, and constants may overflow as it plans."""
    core_plan = explain(session, case, "VERBOSE", CORE_SETTINGS)
    is_refusal = error.sqlstate == NOT_SUPPORTED or is_data_exception(error)
    if not (is_refusal and isinstance(core_plan, ServerError) and core_plan.sqlstate == error.sqlstate):
        raise Fault(case, f"EXPLAIN failed: {error}")


def check_diagnostics(session: Session, case: Case, plan: list[str]) -> None:
    """Both must accept the query, and neither may contradict its plan."""
    query = f"$query${case.query}$query$"
    nodes = ",".join(sorted(set(re.findall(r"Custom Scan \((Salted\w+)", "\n".join(plan)))))
    may_have_no_profile = not any("Scan" in line for line in plan)  # the planner has proved it empty
    found = run(session, case, case.settings, [
        f"""SELECT coalesce(string_agg(DISTINCT node COLLATE "C", ',') FILTER (WHERE salted), '') = '{nodes}'
            FROM skewsalt.advise({query})""",
        f"""SELECT coalesce(bool_or(node ~ 'Salted') <= {has_salted_node(plan)}, {may_have_no_profile})
            FROM skewsalt.profile({query})"""])
    if found != ["t", "t"]:
        raise Fault(case, f"advise and profile: {found}")


def cores_poisoned_result(session: Session, case: Case) -> Result:
    """From the plan that ours takes the place of.  Workers may miss a bad row by luck, so one process must too."""
    settings = case.settings | {"skewsalt.enabled": "off", "statement_timeout": f"{session.timeout * 50}ms"}
    statements = [case.query, *case.fetches]
    serial = run(session, case, settings | {"max_parallel_workers_per_gather": "0"}, statements)
    if isinstance(serial, ServerError) or settings.get("max_parallel_workers_per_gather") == "0":
        return serial
    return run(session, case, settings, statements)


def without_workers(session: Session, case: Case, overrides: dict[str, str]) -> Result:
    """The same plan, run by its leader alone."""
    return run(session, case, case.settings | overrides | {"max_parallel_workers": "0"}, [case.query, *case.fetches])


def core_gathers(session: Session, case: Case) -> bool:
    plan = explain(session, case, "COSTS OFF", {"skewsalt.enabled": "off"})
    return not isinstance(plan, ServerError) and any("Gather" in line for line in plan)


def check(session: Session, shape: Shape, forced: Case, unforced: Case, compare_all: bool) -> set[str]:
    """Raises Fault unless both cases agree with core.  Returns what they covered."""
    statements = [forced.query, *forced.fetches]
    covered: set[str] = set()

    @cache
    def cores_result() -> Result:
        return run(session, forced, CORE_SETTINGS | {"statement_timeout": f"{session.timeout * 50}ms"}, statements)

    for case in (forced, unforced):
        plan = explain(session, case, "VERBOSE")
        if isinstance(plan, ServerError):
            check_refusal(session, case, plan)
            return {"refused by core"}
        if not compare_all and is_cores_plan(session, case, plan):
            continue

        expected = cores_poisoned_result(session, case) if shape.is_poisoned else cores_result()
        if timed_out(expected):
            return {"too slow for core"}
        if shape.is_poisoned and is_data_exception(expected):
            covered.add("poison reached by core")
            continue
        actual = run(session, case, case.settings, statements)
        # How far core's workers read ahead of a stop is a matter of timing, with or without us.
        if shape.is_poisoned and is_data_exception(actual) and core_gathers(session, case):
            expected = without_workers(session, case, {"skewsalt.enabled": "off"})
            actual = expected if is_data_exception(expected) else without_workers(session, case, {})
        # The expected rows came without nested loops, which core may choose at the case's own settings.
        if timed_out(actual) and timed_out(run(session, case, case.settings | {"skewsalt.enabled": "off"}, statements)):
            return {"too slow for core"}
        covered |= features_of(plan, shape.features, case is unforced)
        # Which bad row a plan meets first is not defined, so any two data exceptions agree.
        if is_data_exception(expected) and is_data_exception(actual):
            covered.add("both raised an error")
            continue
        if (isinstance(expected, ServerError) or isinstance(actual, ServerError)
                or case.defined(expected) != case.defined(actual)):
            raise Fault(case, f"core: {describe(expected, actual)}\nskewsalt: {describe(actual, expected)}")
        if not expected:
            covered.add("no rows")

        if case.is_diagnosed:
            check_diagnostics(session, case, plan)
            covered.add("diagnosed")
        if case.is_analyzed:
            plan = explain(session, case, "ANALYZE, VERBOSE")
            if isinstance(plan, ServerError):
                raise Fault(case, f"EXPLAIN ANALYZE failed: {plan}")
            covered |= features_of(plan, shape.features, case is unforced)
    return covered


def reproduction(schema: Schema, shape: Shape, case: Case) -> str:
    """A psql script with the case's tables, its answer from core, and its answer from skewsalt."""
    used = set(re.findall(r"\bt\d\b", " ".join([*case.setup, case.query])))
    statements = [statement for statement in schema.statements
                  if set(re.findall(r"\bt\d", statement)) <= used]
    core_settings = case.settings | {"skewsalt.enabled": "off"} if shape.is_poisoned else CORE_SETTINGS
    for settings in (core_settings, case.settings):
        statements += [*opening(case, settings), f"EXPLAIN {case.query}", case.query, *case.fetches, *CLOSING]
    return "".join(f"{statement};\n" for statement in statements)
