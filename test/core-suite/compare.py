"""Compares two runs of PostgreSQL's regression or isolation suite, accepting other plans and unspecified row order.

usage: compare.py SCRIPT_DIR EXPECTED_DIR ACTUAL_DIR
"""
import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from difflib import unified_diff
from itertools import zip_longest
from pathlib import Path

TABLE_RULE = re.compile(r"-{3,}(\+-{3,})*$")
STATEMENT = re.compile(r"(?:\$\$.*?\$\$|'[^']*'|[^;])+")
TABLE_END = re.compile(r"\(\d+ rows?\)$|ERROR:  ")


@dataclass
class Step:
    """Lines of input that psql echoed, and the output that followed them."""
    echoed: list[str] = field(default_factory=list)
    output: list[str] = field(default_factory=list)

    def statement(self) -> str:
        """The last statement, on one line and without comments."""
        text = " ".join(re.sub(r"--.*", "", line) for line in self.echoed)
        return " ".join(["", *STATEMENT.findall(text.rstrip("; "))][-1].split())


def read_steps(output: Path, script: Path) -> list[Step]:
    script_lines = set(script.read_text(errors="replace").split("\n")) - {""}
    lines = output.read_text(errors="replace").split("\n")
    if script.suffix == ".spec":
        script_lines |= {line for line in lines if line.startswith(("step ", "starting permutation"))}
    steps = [Step()]
    in_table = False
    for line, following in zip_longest(lines, lines[1:], fillvalue=""):
        is_header = line.startswith(" ") and len(line) == len(following) and bool(TABLE_RULE.match(following))
        in_table = is_header or (in_table and bool(line) and not TABLE_END.match(line))
        if in_table or line not in script_lines:
            steps[-1].output.append(line)
        elif steps[-1].output:
            steps.append(Step([line]))
        else:
            steps[-1].echoed.append(line)
    return steps


def has_outermost_order(statement: str) -> bool:
    while (outer := re.sub(r"\([^()]*\)", "", statement)) != statement:
        statement = outer
    return "order by" in statement.lower()


def read_exceptions() -> list[list[str]]:
    lines = Path(__file__).with_name("unspecified.txt").read_text().splitlines()
    return [line.split(maxsplit=2) for line in lines if line and not line.startswith("#")]


def excuse(test: str, expected: Step, actual: Step) -> str | None:
    """Why the two outputs may differ, if they may."""
    statement = expected.statement()
    listed = {kind for kind, name, text in read_exceptions() if name == test and text in statement}
    if actual.echoed != expected.echoed:
        return None
    if sorted(expected.output) == sorted(actual.output):
        return "row order" if "ties" in listed or not has_outermost_order(statement) else None
    if any(line.startswith(("ERROR:", "WARNING:")) for line in set(actual.output) - set(expected.output)):
        return "listed as unspecified" if "error" in listed else None
    if re.search(r"(^|[\s'_])explain", statement, re.IGNORECASE):
        return "plan"
    return "listed as unspecified" if "value" in listed else None


def main(script_dir: Path, expected_dir: Path, actual_dir: Path) -> int:
    counts: Counter[str] = Counter()
    for path in sorted(expected_dir.glob("*.out")):
        script = next(script_dir.glob(f"{path.stem}.s[qp]*"), None)
        if not script:  # a file that a test wrote
            continue
        steps = zip_longest(read_steps(path, script), read_steps(actual_dir / path.name, script), fillvalue=Step())
        for expected, actual in steps:
            if expected == actual:
                continue
            reason = excuse(path.stem, expected, actual)
            counts[reason or "faults"] += 1
            if not reason:
                difference = list(unified_diff(expected.output, actual.output, lineterm="", n=2))[2:40]
                print(f"\n{path.stem}: {expected.statement()}", *difference, sep="\n")
            if actual.echoed != expected.echoed:
                break  # the two are out of step from here on
    faults = counts.pop("faults", 0)
    print("; ".join([f"{faults} faults", *(f"{n} accepted: {reason}" for reason, n in counts.most_common())]))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])) if len(sys.argv) == 4 else __doc__)
