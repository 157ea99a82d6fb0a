"""Adds up the results in meson's test logs. A Check program counts as the tests that it ran.

usage: count_tests.py LOG...
"""

import json
import re
import sys
from pathlib import Path

CHECK_SUMMARY = re.compile(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)")


def main() -> None:
    passed = failed = 0
    logs = [path for path in map(Path, sys.argv[1:]) if path.exists()]
    for result in (json.loads(line) for log in logs for line in log.read_text().splitlines()):
        summaries = CHECK_SUMMARY.findall(result.get("stdout") or "")
        if result["result"] == "OK":
            passed += int(summaries[-1][0]) if summaries else 1
        else:
            failed += 1
    print(f"{passed} passed, {failed} failed")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
