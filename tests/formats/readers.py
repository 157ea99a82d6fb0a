"""Loads our files with the real readers, and compares their numbers with sums over the model's samples."""
import io
import os
import pstats
import re
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

WRITE_SAMPLE = Path(sys.argv.pop(1)).resolve()
FILES = ["out.prof", "out.callgrind", "out.pstats", "out.folded", "out.pb.gz", "out.html"]


class Readers(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, kind, metric="time", **env):
        """Writes every format, and keeps the model as a list of (values by metric, stack of (file, line, name))."""
        run = subprocess.run([WRITE_SAMPLE, kind, metric, *FILES], cwd=self.folder, check=True, capture_output=True,
                             env={**os.environ, "LC_ALL": "C", **env})
        self.decimal_point, *lines = run.stdout.decode().splitlines()
        self.samples = []
        for line in lines:
            values, *fields = line.split("\t")
            stack = list(zip(fields[::3], map(int, fields[1::3]), fields[2::3]))
            self.samples.append((Counter({k: int(v) for k, v in re.findall(r"(\w+)=(\d+)", values)}), stack))

    def sums(self, metric, keys=lambda stack: stack):
        """Own, inclusive and non-recursive own cost for each key."""
        own, total, primitive = Counter(), Counter(), Counter()
        for values, stack in self.samples:
            path = keys(stack)
            own[path[-1]] += values[metric]
            primitive[path[-1]] += values[metric] if path.count(path[-1]) == 1 else 0
            for key in set(path):
                total[key] += values[metric]
        return own, total, primitive

    def load_pstats(self):
        stats = pstats.Stats(str(self.folder / "out.pstats"), stream=io.StringIO())
        stats.sort_stats("cumulative").print_stats().print_callers().print_callees()
        return stats.stats

    def check_pstats(self, metric, unit):
        def functions(stack):
            return [(file or "~", line, name) for file, line, name in stack]

        def edges(stack):
            return list(zip([None] + functions(stack), functions(stack)))

        stats = self.load_pstats()
        found = {key: (row[1], row[0], row[2], row[3]) for key, row in stats.items()}
        found_edges = {(caller, key): edge for key, row in stats.items() for caller, edge in row[4].items()}
        for keys, rows in ((functions, found), (edges, found_edges)):
            own, total, _ = self.sums(metric, keys)
            calls, calls_below, primitive = self.sums("calls", keys)
            expected = {key: (calls[key], primitive[key], own[key] / unit, total[key] / unit)
                        for key in total + calls_below if key[0] is not None}
            self.assertEqual(rows, expected)

    def annotate(self, *flags, cwd="/"):
        run = subprocess.run(["callgrind_annotate", "--threshold=100", "--auto=no", "--show-percs=no", *flags,
                              self.folder / "out.callgrind"], cwd=cwd, check=True, capture_output=True)
        self.assertEqual(run.stderr.decode(), "")
        return run.stdout.decode()

    def check_callgrind(self, metric, event, cwd="/"):
        def names(stack):
            return [f"{'/.' if file.startswith('/') else ''}{file or '???'}:{name}" for file, _, name in stack]

        own, total, _ = self.sums(metric, names)
        whole = sum(own.values())
        for inclusive, expected in (("no", own), ("yes", total + Counter({"???:[root]": whole}))):
            text = self.annotate(f"--inclusive={inclusive}", f"--show={event}", f"--sort={event}", cwd=cwd)
            text = text.replace(" (no source):", ":")
            rows = re.findall(r"^ *([\d,]+) +(.*:.*) \[[^][]*\]$", text, re.MULTILINE)
            self.assertEqual(+Counter({name: int(cost.replace(",", "")) for cost, name in rows}), +expected)
            self.assertRegex(text, rf"(?m)^ *{whole:,} +PROGRAM TOTALS")

    def test_pstats_has_the_models_times_and_calls(self):
        for kind in ("random", "counted", "sampled"):
            with self.subTest(kind):
                self.write(kind)
                self.check_pstats("time", 1e9)

    def test_pstats_shows_another_metric_in_its_own_unit(self):
        self.write("random", "alloc_bytes")
        self.check_pstats("alloc_bytes", 1)

    def test_callgrind_has_every_metric_and_the_default_first(self):
        self.write("random", "lock_wait")
        self.assertRegex(self.annotate(), r"Events recorded: +LockWait Time Samples Calls AllocBytes")
        for metric, event in (("time", "Time"), ("lock_wait", "LockWait"), ("live_count", "LiveCount")):
            with self.subTest(metric):
                self.check_callgrind(metric, event)

    def test_callgrind_keeps_counts_exact_beside_sampled_lines(self):
        self.write("counted")
        self.check_callgrind("time", "Time")
        text = self.annotate("--tree=calling").replace(",", "")
        self.assertIn("m.c:sort (5000000000x)", text)
        self.assertIn(f"m.c:compare ({1 << 45}x)", text)

    def test_callgrind_annotate_may_run_in_the_source_folder(self):
        self.write("sampled")
        self.check_callgrind("time", "Time", cwd="/usr")

    def test_folded_has_each_stack_within_its_unit(self):
        def safe(name):
            return {"pass 2": "pass_2", "# 100%s \\ back": "#_100%s \\ back"}.get(name, name.replace(";", ":"))

        for metric, unit in (("time", 1000), ("lock_wait", 1000), ("alloc_bytes", 1), ("calls", 1)):
            self.write("random", metric)
            expected, _, _ = self.sums(metric, lambda stack: [";".join(safe(name) for _, _, name in stack)])
            found, lines = Counter(), Counter()
            for line in (self.folder / "out.folded").read_bytes().decode().splitlines():
                stack, _, weight = line.rpartition(" ")
                found[stack] += int(weight) * unit
                lines[stack] += 1
            for stack in expected | found:
                self.assertLess(abs(found[stack] - expected[stack]), unit * max(lines[stack], 1), stack)
            self.assertLessEqual(abs(sum(found.values()) - sum(expected.values())), unit / 2)

    def test_an_empty_profile_loads(self):
        for kind in ("empty", "bare"):
            self.write(kind)
            self.assertEqual(list(self.load_pstats().values()), [(0, 0, 0, 0, {})])
            self.assertIn("Nothing was recorded", self.annotate())
            self.assertIn("Nothing was recorded", (self.folder / "out.prof").read_text())
            self.assertEqual((self.folder / "out.folded").read_bytes(), b"")

    def test_files_are_the_same_with_decimal_commas(self):
        self.write("random")
        plain = [(self.folder / name).read_bytes() for name in FILES]
        subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", self.folder / "comma"], check=True)
        self.write("random", LOCPATH=str(self.folder), LC_ALL="comma")
        self.assertEqual(self.decimal_point, ",")
        self.assertEqual([(self.folder / name).read_bytes() for name in FILES], plain)


unittest.main()
