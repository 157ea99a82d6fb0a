"""Runs the cases of fixture_user.c, and looks at the files and the verdicts that they leave.

Usage: fixture.py PROGRAM [unittest's arguments]
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

PROGRAM = os.path.abspath(sys.argv.pop(1))


class Runs(unittest.TestCase):
    fork = "yes"

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def start(self, case, **variables):
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("PROF_", "CK_"))}
        environment.update(CK_FORK=self.fork, CK_RUN_CASE=case, HERE=str(self.folder), PROF_FORMAT="folded,text",
                           PROF_METRIC="alloc_count", ASAN_OPTIONS="handle_segv=0:handle_sigfpe=0:detect_leaks=0")
        environment.update(variables)
        return subprocess.Popen([PROGRAM], cwd=self.folder, env=environment, text=True, errors="replace",
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def run_case(self, case, **variables):
        output = self.start(case, **variables).communicate()[0]
        self.assertIn("running: 0, handler: 0", output)
        return output

    def stems(self):
        return sorted(str(path.relative_to(self.folder))[:-len(".folded")] for path in self.folder.rglob("*.folded"))

    def blocks(self, stem, function):
        lines = (self.folder / f"{stem}.folded").read_text().splitlines()
        return sum(int(line.split()[-1]) for line in lines if f";{function};" in line)

    def report(self, stem):
        return " ".join((self.folder / f"{stem}.prof").read_text().split())


class EitherMode:
    def test_each_test_has_its_file_whether_it_passes_or_fails(self):
        output = self.run_case("ends")
        self.assertIn("Checks: 5, Failures: 1, Errors: 0", output)
        self.assertEqual(self.stems(), ["fails", "forks", "moves", "passes", "stops"])
        for stem in self.stems():
            self.assertEqual(self.blocks(stem, "before"), 1, stem)
            self.assertEqual(self.blocks(stem, "after"), stem in ("passes", "forks"), stem)
            self.assertNotIn("still running", self.report(stem))

    def test_it_steps_aside_for_a_scope(self):
        output = self.run_case("scopes")
        self.assertIn("Checks: 4, Failures: 2, Errors: 0", output)
        self.assertIn("Over budget: alloc_count of the whole profile must be at most 0, and is 1\n", output)
        self.assertEqual([self.blocks("has_a_scope", name) for name in ("before", "within", "after")], [1, 0, 1])
        self.assertEqual([self.blocks("inner", name) for name in ("before", "within", "after")], [0, 1, 0])
        self.assertEqual(self.blocks("open", "within"), 1)
        for stem in ("has_a_scope", "fails_in_a_scope", "is_over_budget"):
            self.assertIn("was suspended for 1 ", self.report(stem))
        self.assertNotIn("was suspended", self.report("passes"))

    def test_the_rounds_of_a_loop_are_numbered(self):
        self.run_case("loops")
        self.assertEqual([self.blocks(stem, "allocate") for stem in ("loops", "loops.2", "loops.3")], [2, 3, 4])
        self.run_case("loops")
        self.assertEqual(self.stems(), ["loops", "loops.2", "loops.3"])

    def test_one_name_in_several_cases(self):
        self.run_case("twice")
        self.assertEqual(self.stems(), ["apart/passes", "passes", "passes.2"])

    def test_odd_names_stay_in_the_folder(self):
        self.run_case("names", PROF_OUTPUT="ignored.prof", PROF_DIR="out")
        self.assertEqual(self.stems(), sorted(
            "out/" + stem for stem in ("___up_100_n", "a_b", "a_b.2", "test", "-", "grüße", "€" * 66)))

    def test_only_a_slow_test_keeps_its_file(self):
        self.run_case("slow", PROF_METRIC="time")
        self.assertEqual(self.stems(), ["is_slow_once.3"])

    def test_a_slow_test_is_explained(self):
        self.run_case("slow", PROF_METRIC="time", PROF_SLOW="100ms")
        self.assertRegex(self.report("is_slow_once.3"),
                         r"Slow blocks: 1 .* pass of is_slow_once.3, .* waiting .*usleep")

    def test_by_default_it_writes_time_as_text(self):
        self.run_case("defaults", PROF_FORMAT="", PROF_METRIC="")
        self.assertEqual(os.listdir(self.folder), ["computes.prof"])
        self.assertIn("heavy", self.report("computes"))

    def test_other_fixtures(self):
        self.run_case("own fixture")
        self.assertEqual([self.blocks("passes", name) for name in ("before", "within")], [1, 0])
        (self.folder / "passes.folded").unlink()
        self.assertIn("Failures: 1", self.run_case("bad set-up"))
        self.assertIn("Failures: 2", self.run_case("bad teardown"))
        self.assertEqual(self.stems(), ["moves", "passes", "setup"])

    def test_bad_options_are_logged_and_the_test_runs(self):
        for case, error in (("bad folder", "A test runs unprofiled"), ("output", "takes no output")):
            output = self.run_case(case, WITH_OUTPUT="1", PROF_METRIC="")
            self.assertIn(error, output)
            self.assertIn("Checks: 1, Failures: 0, Errors: 0", output)
        self.assertEqual(self.stems(), [])


class WithFork(EitherMode, Runs):
    def test_a_test_that_dies_leaves_its_file_and_its_verdict(self):
        output = self.run_case("dies")
        verdicts = {"exits": "return value 3", "exits_at_once": "return value 4", "exits_quickly": "return value 5",
                    "aborts": "signal 6", "faults": "signal 11", "overflows": "signal 11", "raises": "Passed"}
        for stem, verdict in verdicts.items():
            self.assertRegex(output, f":{stem}:0: .*{verdict}")
            self.assertEqual(self.blocks(stem, "before"), 1, stem)
            self.assertNotIn("still running", self.report(stem))

    def test_a_test_that_times_out_leaves_its_file(self):
        for case, stem in (("hangs", "hangs"), ("hangs in a scope", "hangs_in_a_scope")):
            runner = self.start(case)
            while not (self.folder / f"{stem}.prof").exists() and runner.poll() is None:
                time.sleep(0.01)
            runner.send_signal(signal.SIGALRM)  # as Check's timer would, but however slow the machine is
            self.assertIn("Test timeout expired", runner.communicate()[0])
            self.assertEqual(self.blocks(stem, "before"), 1)
            self.assertIn("it was killed", self.report(stem))


class WithoutFork(EitherMode, Runs):
    fork = "no"

    def test_a_test_that_ends_the_runner_leaves_its_file(self):
        for case, status in (("exits", 3), ("aborts", -signal.SIGABRT)):
            runner = self.start(case)
            runner.communicate()
            self.assertEqual(runner.returncode, status)
            self.assertEqual(self.blocks(case, "before"), 1)


unittest.main()
