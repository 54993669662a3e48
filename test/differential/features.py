"""What a plan shows that a query reached, and how many queries must reach each thing."""
import re

AGGREGATE_OUTPUT = r"\(SaltedAggregate\).*\n *Output: .*"
JOIN_OUTPUT = r"\(SaltedJoin\).*\n *Output: .*"

# Each has a pattern for EXPLAIN (VERBOSE), and the least share of the queries that must match it.
FEATURES = {
    "any salted node": (r"Custom Scan \(Salted", 0.6),
    "in parallel": (r"Parallel Custom Scan \(Salted", 0.2),
    "SaltedAggregate": (r"\(SaltedAggregate\)", 0.25),
    "SaltedJoin": (r"\(SaltedJoin\)", 0.25),
    "SaltedExchange": (r"\(SaltedExchange\)", 0.002),
    "inner join": (r"Join Type: Inner", 0.05),
    "left join": (r"Join Type: Left", 0.02),
    "right join": (r"Join Type: Right\n", 0.02),
    "full join": (r"Join Type: Full", 0.02),
    "semi join": (r"Join Type: Semi", 0.005),
    "anti join": (r"Join Type: Anti", 0.005),
    # PostgreSQL 15 has neither.
    "right semi join": (r"Join Type: Right Semi", 0),
    "right anti join": (r"Join Type: Right Anti", 0),
    "placeholder": (JOIN_OUTPUT + r"\((1|COALESCE\(.*, 77\))\)", 0.005),
    "combined aggregate": (AGGREGATE_OUTPUT + r"(count|sum|avg|min|max)\((?!DISTINCT)", 0.1),
    "DISTINCT aggregate": (AGGREGATE_OUTPUT + r"(count|sum|avg)\(DISTINCT", 0.03),
    "percentile": (AGGREGATE_OUTPUT + r"percentile_", 0.02),
    "mode": (AGGREGATE_OUTPUT + r"mode\(\)", 0.01),
    "sorted aggregate": (AGGREGATE_OUTPUT + r"(array_agg|string_agg|rank|uncombined_xor)\(", 0.005),
    "weighted rows": (r"Row Weight: ", 0.003),
    # These need ANALYZE, which only some queries get.
    "spilled": (r"Memory Budget: \d+kB  Disk Usage: [1-9]", 0.01),
    "split": (r"Splits: [1-9]", 0.003),
    "hot key in tiles": (r"Observed Hot Build Keys: .* salts\)", 0.003),
}


def features_of(plan: list[str]) -> set[str]:
    text = "\n".join(plan)
    return {name for name, (pattern, _) in FEATURES.items() if re.search(pattern, text)}
