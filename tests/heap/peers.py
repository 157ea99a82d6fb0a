"""The heap collector over other allocators, under valgrind, and beside valgrind's own counts.

usage: peers.py FAMILY SQLITE [TEST...]
"""

import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

FAMILY, SQLITE = (Path(sys.argv.pop(1)).resolve() for _ in range(2))
PLUGIN = "libheap-plugin.so"


class Peers(unittest.TestCase):
    def run_program(self, *command, **variables):
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertNotIn("cannot be preloaded", done.stderr)
        return done

    def test_jemalloc(self):
        self.run_program(FAMILY, PLUGIN, LD_PRELOAD="libjemalloc.so.2")

    def test_tcmalloc(self):
        self.run_program(FAMILY, PLUGIN, LD_PRELOAD="libtcmalloc_minimal.so.4")

    def test_mimalloc(self):
        self.run_program(FAMILY, PLUGIN, LD_PRELOAD="libmimalloc.so")

    def test_under_valgrind(self):
        self.run_program("valgrind", "--error-exitcode=9", "--undef-value-errors=no", FAMILY, PLUGIN)

    def valgrind_figures(self, what):
        summary = self.run_program("valgrind", "--tool=dhat", "--dhat-out-file=/dev/null", SQLITE, what).stderr
        figures = dict(re.findall(r"(Total|At t-gmax|At t-end): +(\d+ bytes in \d+) blocks", summary.replace(",", "")))
        allocated, live, peak = (figures[name].split(" bytes in ") for name in ("Total", "At t-end", "At t-gmax"))
        return [int(figure) for figure in (*allocated, *live, peak[0])]

    def test_sqlite_agrees_with_valgrind(self):
        theirs = [work - idle for work, idle in zip(self.valgrind_figures("work"), self.valgrind_figures("idle"))]
        ours = self.run_program(SQLITE, "work", "profiled").stdout.split()
        self.assertGreater(theirs[1], 1000, "too few to show anything")  # the number depends on the release
        self.assertEqual([int(figure) for figure in ours], theirs)


unittest.main()
