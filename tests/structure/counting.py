"""CI counts skipped tests, and fails on one that it does not expect.

usage: counting.py COUNT_TESTS_SCRIPT
"""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECK = "100%: Checks: 5, Failures: 0, Errors: 0\nSKIPPED one: no moon\n"
UNITTEST = """import unittest
class Case(unittest.TestCase):
    def test_passes(self): pass
    def test_skips(self): self.skipTest("no moon")
unittest.main()
"""


def count(output, expected, result="OK"):
    with tempfile.TemporaryDirectory() as folder:
        log, listing = Path(folder, "asan/meson-logs/testlog.json"), Path(folder, "expected")
        log.parent.mkdir(parents=True)
        log.write_text(json.dumps({"name": "test", "result": result, "stdout": output}))
        listing.write_text(expected)
        done = subprocess.run([sys.executable, sys.argv[1], "--expect", listing, log], capture_output=True, text=True)
    return done.returncode, done.stdout.splitlines()[-1]


def unittest_output(*flags):
    return subprocess.run([sys.executable, "-c", UNITTEST, *flags], capture_output=True, text=True).stderr


class Counting(unittest.TestCase):
    def test_a_skip_is_expected_only_in_its_own_build(self):
        self.assertEqual(count(CHECK, "asan  no moon"), (0, "4 passed, 0 failed, 1 skipped"))
        self.assertEqual(count(CHECK, "any  no moon"), (0, "4 passed, 0 failed, 1 skipped"))
        self.assertEqual(count(CHECK, "aarch64  no moon"), (1, "4 passed, 1 failed, 0 skipped"))

    def test_python_skips_are_counted(self):
        self.assertEqual(count(unittest_output("-v"), "any  no moon"), (0, "1 passed, 0 failed, 1 skipped"))

    def test_a_skip_without_a_reason_fails(self):
        self.assertEqual(count(unittest_output(), "any  no moon"), (1, "1 passed, 1 failed, 0 skipped"))
        self.assertEqual(count("", "any  no moon", result="SKIP"), (1, "0 passed, 1 failed, 0 skipped"))

    def test_a_program_that_a_build_lacks_is_skipped(self):
        with tempfile.TemporaryDirectory() as folder:
            logs = [Path(folder, build, "meson-logs/testlog.json") for build in ("build", "asan")]
            for log, names in zip(logs, ("ab", "a")):
                log.parent.mkdir(parents=True)
                log.write_text("\n".join(json.dumps({"name": name, "result": "OK"}) for name in names))
            output = subprocess.check_output([sys.executable, sys.argv[1], "--complete", logs[1], *logs], text=True)
        self.assertEqual(output.splitlines()[-1], "3 passed, 0 failed, 1 skipped")


unittest.main(argv=sys.argv[:1])
