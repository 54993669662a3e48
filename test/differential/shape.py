"""Finds the shapes of query: each file in shapes/ is one.

docs/internals/testing.md says what such a file defines.
"""
import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from features import Feature
from queries import QueryMaker, Select


@dataclass(frozen=True)
class Shape:
    name: str
    select: Callable[[QueryMaker], Select]
    queries_per_schema: int
    features: Mapping[str, Feature]
    # Choices for skewsalt's side, which add to the common ones or replace them.
    settings: Mapping[str, Sequence[str | None]]
    # Whether it heeds QueryMaker.may_fail.
    may_fail: bool
    # Of its queries, those that also run under EXPLAIN ANALYZE.
    analyzed_share: float
    # Whether its queries fail or not, depending on the plan.
    is_poisoned: bool
    # Whether it makes writes, whose Select then has the whole statement as its body.
    writes: bool


def load_shape(name: str) -> Shape:
    module = importlib.import_module(f"shapes.{name}")
    return Shape(name, module.select, module.QUERIES_PER_SCHEMA, module.FEATURES, getattr(module, "SETTINGS", {}),
                 getattr(module, "MAY_FAIL", False), getattr(module, "ANALYZED_SHARE", 0.25),
                 getattr(module, "IS_POISONED", False), getattr(module, "WRITES", False))


def shape_names() -> list[str]:
    return sorted(path.stem for path in Path(__file__).with_name("shapes").glob("*.py"))
