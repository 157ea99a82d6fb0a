"""Runs some of CPython's own regression tests, and prints only the outcome of each.

usage: regression.py TEST...
"""

import os
import sys
import unittest

from test import support

support.use_resources = []  # in particular, not the network
support.verbose = 0

output = os.fdopen(os.dup(1), "w")
with open(os.devnull, "w") as nothing:
    os.dup2(nothing.fileno(), 1)
    os.dup2(nothing.fileno(), 2)

result = unittest.TestResult()
unittest.defaultTestLoader.loadTestsFromNames(f"test.{name}" for name in sys.argv[1:]).run(result)
print(f"{result.testsRun} run, {len(result.skipped)} skipped", file=output)
for test, traceback in result.failures + result.errors:
    print("failed:", test.id(), *(f"\n## {line}" for line in traceback.splitlines()[-6:]), file=output)
output.close()
sys.exit(result.testsRun < 20)  # a module that can't be imported counts as one test
