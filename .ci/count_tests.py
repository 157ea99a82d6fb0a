"""Adds up the results in meson's test logs. A Check or unittest program counts as the tests that it ran.

A C test reports a skip with a line "SKIPPED name: reason", and a Python test through unittest's verbose output.
"""

import argparse
import json
import re
import sys
from collections import Counter
from pathlib import Path

TESTS_RUN = re.compile(r"Checks: (\d+), Failures|^Ran (\d+) tests? in ", re.M)
C_SKIP = re.compile(r"^SKIPPED [^:\n]+: (.*)", re.M)
PYTHON_SKIP = re.compile(r"""(?:\.\.\. |^)skipped ['"](.*)['"]$""", re.M)
PYTHON_SKIP_COUNT = re.compile(r"^OK \(.*skipped=(\d+)", re.M)
NO_REASON = "no reason was printed (unittest needs verbosity=2)"


def count_run(output: str) -> int:
    summaries = TESTS_RUN.findall(output)
    return int("".join(summaries[-1])) if summaries else 1


def skip_reasons(result: str, output: str) -> list[str]:
    reasons = C_SKIP.findall(output) + PYTHON_SKIP.findall(output)
    skipped = max([int(result == "SKIP"), *map(int, PYTHON_SKIP_COUNT.findall(output))])
    return reasons + [NO_REASON] * (skipped - len(reasons))


def read_log(log: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def find_absent(log: Path, reference: Path) -> list[str]:
    """The test programs of the reference log that this one lacks. There are none if its build has not run."""
    present = {test["name"] for test in read_log(log)}
    return [test["name"] for test in read_log(reference) if present and test["name"] not in present]


def read_expected(path: Path) -> set[tuple[str, ...]]:
    """Pairs of a build folder and a reason."""
    return {tuple(line.split(maxsplit=1)) for line in path.read_text().splitlines() if not line.startswith("#")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--expect", type=Path, help="count a skip as a failure unless this file has its reason")
    parser.add_argument("--complete", type=Path, action="append", default=[], metavar="LOG",
                        help="count as skipped the programs that the first log has and this one lacks")
    parser.add_argument("logs", type=Path, nargs="+")
    arguments = parser.parse_args()

    passed = failed = skipped = 0
    skips: Counter[tuple[str, str, str]] = Counter()
    for log in dict.fromkeys(arguments.logs):
        build = log.resolve().parents[1].name
        if log in arguments.complete:
            skips.update((build, name, "this build does not run it") for name in find_absent(log, arguments.logs[0]))
        for test in read_log(log):
            if test["result"] not in ("OK", "SKIP"):
                failed += 1
                continue
            output = f"{test.get('stdout') or ''}\n{test.get('stderr') or ''}"
            reasons = skip_reasons(test["result"], output)
            passed += max(count_run(output) - len(reasons), 0)
            skips.update((build, test["name"], reason) for reason in reasons)

    expected = read_expected(arguments.expect) if arguments.expect else None
    for (build, name, reason), count in skips.items():
        if expected is None or expected & {(build, reason), ("any", reason)}:
            print(f"{build}: {count} skipped in {name}: {reason}")
            skipped += count
        else:
            print(f"{build}: {count} UNEXPECTEDLY skipped in {name}: {reason}")
            failed += count
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
