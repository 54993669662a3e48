"""What a plan shows that a query reached, and how many queries must reach each thing."""
import re
from collections.abc import Mapping
from dataclasses import dataclass

AGGREGATE_OUTPUT = r"\(SaltedAggregate\).*\n *Output: .*"
JOIN_OUTPUT = r"\(SaltedJoin\).*\n *Output: .*"
SPILLED = r"Memory Budget: \d+kB  Disk Usage: [1-9]"


@dataclass(frozen=True)
class Feature:
    # For EXPLAIN (VERBOSE).  Only some queries also show what ANALYZE adds.
    pattern: str
    # The least share of its shape's queries that must match.
    floor: float
    # The first major of PostgreSQL where any can.
    since: int = 15
    # Whether it is sought in the plan without skewsalt.force.
    is_unforced: bool = False

    def __post_init__(self) -> None:
        if self.floor <= 0:
            raise ValueError(f"a floor of {self.floor} cannot fail: {self.pattern}")


def features_of(plan: list[str], features: Mapping[str, Feature], is_unforced: bool) -> set[str]:
    text = "\n".join(plan)
    return {name for name, feature in features.items()
            if feature.is_unforced == is_unforced and re.search(feature.pattern, text)}
