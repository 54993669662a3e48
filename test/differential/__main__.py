"""Compares skewsalt, forced and unforced, with core, on random tables, queries and settings.

It uses the schema "differential" of the database that the PG* variables name, as a superuser.
A shape and a seed determine a query, so a new shape changes no other's queries.
"""
import argparse
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

from cases import random_cases
from comparison import Fault, check, reproduction
from schema import random_schema
from session import Session
from shape import Shape, load_shape, shape_names

SEEDS_PER_SCHEMA = 100
SCHEMAS_PER_RUN = 10


def report(shape: Shape, seed: int, fault: Exception, script: str, directory: Path) -> None:
    path = directory / f"differential-{shape.name}-{seed}.sql"
    directory.mkdir(exist_ok=True)
    path.write_text(script, encoding="utf-8")
    print(f"\nSeed {seed} of {shape.name} failed.\n{fault}\n"
          f"Replay it with: make differential ONLY={shape.name} SEED={seed} QUERIES=1\n"
          f"or with: psql -f {path}\n", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="test/differential", description=__doc__)
    parser.add_argument("--only", choices=shape_names(), metavar="SHAPE", help="one of: %(choices)s")
    parser.add_argument("--seed", type=int, default=random.randrange(10**7) * SEEDS_PER_SCHEMA,
                        help="the first query's seed (default: random)")
    parser.add_argument("--queries", type=int,
                        help=f"how many to make (default: each shape's share of {SCHEMAS_PER_RUN} schemas)")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop early after so long")
    parser.add_argument("--max-failures", type=int, default=1, help="stop at so many (default: %(default)s)")
    parser.add_argument("--timeout", type=int, default=40,
                        help="seconds for a statement; core gets a twentieth (default: %(default)s)")
    parser.add_argument("--results", type=Path, default=Path("results"), help="where reproductions go")
    parser.add_argument("--compare-all", action="store_true",
                        help="also compare plans that are the same as core's, which tests this test")
    return parser.parse_args()


def schedule(shapes: list[Shape], first_seed: int, queries: int | None) -> Iterator[tuple[Shape, int]]:
    """The shape and seed of each query.  Those that share a schema are together."""
    if queries and len(shapes) == 1:
        return ((shapes[0], first_seed + i) for i in range(queries))
    first = first_seed // SEEDS_PER_SCHEMA
    schemas = count(first) if queries else range(first, first + SCHEMAS_PER_RUN)
    return islice(((shape, schema * SEEDS_PER_SCHEMA + i) for schema in schemas for i in range(SEEDS_PER_SCHEMA)
                   for shape in shapes if i < shape.queries_per_schema), queries)


def shortfalls(shape: Shape, counts: Counter[str], major: int) -> list[str]:
    """The features that too few of the shape's queries reached.  A short run proves nothing either way."""
    if counts["queries"] < shape.queries_per_schema * SCHEMAS_PER_RUN:
        return []
    return [f'Too few queries of {shape.name} count as "{name}": {counts[name]}, under {feature.floor:.1%}.'
            for name, feature in shape.features.items()
            if major >= feature.since and counts[name] < feature.floor * counts["queries"]]


def main() -> int:
    args = parse_arguments()
    print(f"From seed {args.seed}", flush=True)
    shapes = [load_shape(name) for name in ([args.only] if args.only else shape_names())]
    session = Session(args.timeout)
    major = int(session.run("SHOW server_version_num")[0]) // 10000
    # From 16, one ICU collation is in the catalog even without ICU.  The others come from the library.
    has_icu = bool(session.run("SELECT 1 FROM pg_collation WHERE collname = 'und-x-icu'"))
    counts: dict[str, Counter[str]] = {shape.name: Counter() for shape in shapes}
    schema = None
    queries = failures = 0
    deadline = time.monotonic() + args.seconds
    for shape, seed in schedule(shapes, args.seed, args.queries):
        if failures >= args.max_failures or time.monotonic() >= deadline:
            break
        if not schema or schema.seed != seed // SEEDS_PER_SCHEMA:
            schema = random_schema(seed // SEEDS_PER_SCHEMA, has_icu)
            session.run_all(schema.statements)
        cases = random_cases(shape, seed, schema.tables)
        try:
            counts[shape.name].update({"queries", *check(session, shape, *cases, args.compare_all)})
        except Fault as fault:
            failures += 1
            report(shape, seed, fault, reproduction(schema, shape, fault.case), args.results)
            session.close()
            time.sleep(1)  # after a crash, the server still answers for a moment before it restarts
            session, schema = Session(args.timeout), None
        queries += 1
        if queries % 2000 == 0:
            print(f"{queries} queries, {failures} failed", flush=True)
    session.close()

    for name, reached in counts.items():
        print(f"{name}: {', '.join(f'{n} {feature}' for feature, n in reached.most_common())}")
    short = [line for shape in shapes for line in shortfalls(shape, counts[shape.name], major)]
    print(*short, f"{queries} queries, {failures} failed", sep="\n")
    return 1 if failures or short else 0


if __name__ == "__main__":
    sys.exit(main())
