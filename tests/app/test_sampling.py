"""The app-wide default engine: timers, and perf events where timers would be wrong."""

import os
import re
import subprocess
import time
import unittest

from harness import PROF, UNLINKED, AppCase, times

PACED = os.environ["APP_PACED"]
STAGES = [f"stage{number}" for number in range(4)]
TICK_US = round(time.clock_getres(6) * 1e6)  # CLOCK_MONOTONIC_COARSE
LOCKSTEP = "in step with the kernel's tick"
SUMMARY = r"\Aprof: Top .*\n( .*\n)*prof: Wrote .*\n\Z"

needs_perf_events = unittest.skipUnless(subprocess.run([PACED, "perf-events"]).returncode == 0,
                                        "this machine refuses perf events")


class SamplingCase(AppCase):
    def profile(self, flags, *command, status=0, launcher=()):
        """Returns what the program said, and the report."""
        words = [*launcher, PROF, "run", *flags.split(), "--output", "out.pb.gz", "--", *map(str, command)]
        said = self.complete(words[1:], words[0], status=status, errors=SUMMARY).said
        report = subprocess.run([PROF, "report", "out.pb.gz"], check=True, stdout=subprocess.PIPE, text=True).stdout
        return said, " ".join(report.split())

    def assert_shares(self, said, functions, points):
        found, whole = times("out.pb.gz"), sum(int(said[function][0]) for function in functions)
        for function in functions:
            self.assertAlmostEqual(found[function], int(said[function][0]), delta=whole * points / 100, msg=function)


class Lockstep(SamplingCase):
    # Ticks alone give two of the stages nothing, or three. At these lengths a stage's error has a standard deviation of
    # about 2 points, which includes the ticks that come before the first audit.
    SLEEPING = PACED, "sleep", 2 * TICK_US, TICK_US // 3, 9_000_000 // (2 * TICK_US)
    SPINNING = PACED, "spin", TICK_US, TICK_US // 4, 4_000_000 // TICK_US

    @needs_perf_events
    def test_a_loop_that_sleeps_until_its_next_round_is_right(self):
        said, report = self.profile("", *self.SLEEPING)
        self.assert_shares(said, STAGES, 12)
        self.assertNotIn("may be far off", report)

    @needs_perf_events
    def test_a_loop_that_never_sleeps_is_right(self):
        said, report = self.profile("", *self.SPINNING)
        self.assert_shares(said, STAGES, 12)
        if int(said["late"][0]) > self.SPINNING[-1] // 4:
            self.skipTest("the work could not be kept between this kernel's ticks")
        self.assertRegex(report, f"Engine timer .*perf events for threads {LOCKSTEP}")

    def test_timers_alone_say_that_they_are_in_step(self):
        said, report = self.profile("--engine timer", PACED, "sleep", 4 * TICK_US, TICK_US // 3, 100)
        if int(said["late"][0]) > 25:
            self.skipTest("the work could not be kept between this kernel's ticks")
        self.assertRegex(report, f"may be far off.*{LOCKSTEP}")

    def test_other_work_stays_on_timers(self):
        report = self.profile("", UNLINKED, "first=700")[1]
        self.assertRegex(report, "Engine timer [^(]")
        self.assertNotIn(LOCKSTEP, report)


class Rate(SamplingCase):
    @needs_perf_events
    def test_the_default_engine_yields_to_a_high_rate(self):
        report = self.profile("--hz 4000", UNLINKED, "first=100")[1]
        self.assertIn("Engine perf", report)
        self.assertGreater(int(re.search(r"at ([\d,]+) Hz", report)[1].replace(",", "")), 3000)
        self.assertNotIn("was asked for", report)

    def test_a_named_engine_says_that_it_fell_short(self):
        report = self.profile("--hz 4000 --engine timer", UNLINKED, "first=30")[1]
        self.assertIn("hz=4000 was asked for", report)
        self.assertNotRegex(report, "(?i)raise hz")

    @needs_perf_events
    def test_a_rate_that_is_cut_is_noted(self):
        self.assertIn("hz=50000 was cut to 20000", self.profile("--hz 50000", UNLINKED, "first=5")[1])

    def test_the_doctor_names_the_engine_of_the_profile(self):
        for hz in "100", "4000":
            doctor = subprocess.run([PROF, "doctor"], env={"PROF_HZ": hz}, stdout=subprocess.PIPE, text=True).stdout
            engine = re.search(r"prof run .* samples with (\w+)", doctor)[1]
            self.assertIn(f"Engine {engine}", self.profile(f"--hz {hz}", UNLINKED, "first=5")[1])
