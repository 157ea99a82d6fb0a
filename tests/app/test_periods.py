"""Continuous profiling."""

import os
import re
import signal
import subprocess
import time

from harness import ENVIRONMENT, PROF, AppCase, configure, files, needs_plain_build, status_of, times


def latest_number():
    return max((int(re.search(r"\d+", name)[0]) for name in files()), default=0)


class Periods(AppCase):
    def test_periods_add_up(self):
        configure("enable = true, interval = 40ms, keep = 10000, output = part-%n.folded")
        program = self.launch("start=app.conf thread first=300 end second=300 control=flush third=400 prompt")
        program.read_until("first")
        self.assertEqual((program.finish(), program.errors), (0, ""))
        self.assertGreaterEqual(len(files()), 5)
        self.assertEqual(len(files()), latest_number())
        found = times(*files())
        truth = sum(int(program.said[name][0]) for name in ("first", "second", "third"))
        self.assertAlmostEqual(found[""], truth, delta=truth / 50)
        self.assert_holds(files(), program, "first", "second", "third")

    def test_slow_blocks_are_kept_in_each_period_and_lined_up_by_a_merge(self):
        configure("enable = true, interval = 150ms, slow = 30ms, output = part-%n.pb.gz")
        self.complete("start=app.conf label=/a first=80 end third=200 label=/b second=120 end")
        self.assertGreater(len(files("part-*.pb.gz")), 1)
        subprocess.run([PROF, "merge", *files("part-*.pb.gz"), "--slow", "--output=slow.prof"], check=True)
        with open("slow.prof") as file:
            report = file.read()
        self.assertIn("Slow blocks: 2 took longer than 30.0 ms", report)
        for route, function in ("/a", "first"), ("/b", "second"):
            self.assertRegex(report, rf"label route={route}, .*\n.*\n.*\n.*(running|queued) .*{function}")
        # Of its 200 ms, only a sample on a block's edge may be there.
        edge = re.search(r"([\d.]+) +[\d.]+% +\S+\(third\)", report)
        self.assertLess(float(edge[1]) if edge else 0, 0.04, report)

    @needs_plain_build
    def test_the_live_heap_is_each_processes_latest(self):
        def live(*paths):
            return sum(int(line.split()[-1]) for line in subprocess.check_output(
                [PROF, "merge", *paths, "--metric=live_bytes", "--format=folded", "--output=-"],
                text=True).splitlines())

        latest, summaries = [], []
        for run in "ab":
            summaries.append(subprocess.run(
                [PROF, "run", "--collect=heap", "--heap-interval=1", "--metric=live_bytes", "--interval=40ms",
                 f"--output={run}-%n.pb.gz", "--", "sh", "-c", "x=kept; read y; read y; read y"], env=ENVIRONMENT,
                stdin=subprocess.Popen(["sleep", "0.3"], stdout=subprocess.PIPE).stdout, stderr=subprocess.PIPE,
                text=True).stderr)
            parts = sorted(files(f"{run}-*.pb.gz"), key=lambda name: int(name[2:-6]))
            self.assertGreaterEqual(len(parts), 2)
            self.assertGreater(live(parts[0]), 0)
            latest.append(live(parts[-1]))
            self.assertEqual((live(*parts), live(*reversed(parts))), (latest[-1], latest[-1]))
        self.assertEqual(live(*files("*.pb.gz")), sum(latest))
        said = re.search(r"of ([\d.]+) (B|KiB) in all", summaries[0])
        self.assertAlmostEqual(float(said[1]) * (1024 if said[2] == "KiB" else 1), latest[0], delta=latest[0] / 100)

    def test_exec_and_signal_end_a_period(self):
        configure("enable = true, interval = 1h, output = part-%n.folded")
        program = self.complete("start=app.conf first=40 miss_exec second=40 become start=app.conf third=40 "
                                "leave=raise end", status=-signal.SIGTERM)
        self.assertEqual(len(files()), 3)
        for name, function in zip(files(), ["first", "second", "third"]):
            self.assert_holds(name, program, function)

    def test_exec_does_not_bypass_min_duration(self):
        configure("enable = true, interval = 1h, min_duration = 1h, output = part-%n.folded")
        self.complete("start=app.conf first=20 become first=1 end")
        self.assertEqual(files(), [])

    def test_min_duration_keeps_the_last_period_of_a_long_session(self):
        configure("enable = true, interval = 1h, min_duration = 150ms, output = part-%n.folded")
        program = self.complete("start=app.conf nap=150 first=30 miss_exec second=30")
        self.assert_holds(files(), program, "first", "second")

    @needs_plain_build
    def test_memory_is_flat(self):
        configure("enable = true, interval = 1ms, keep = 5, output = part-%n.folded")
        program = self.launch("start=app.conf repeat=1000000 thread nap=1 end nap=2 end")

        def bytes_after(periods):
            self.until(lambda: latest_number() >= periods)
            return 1024 * (int(status_of(program.pid, "RssAnon")) + int(status_of(program.pid, "VmSize")))

        # A leak grows in every stretch. Names are read whenever a sample first falls in new code, which is in a
        # quarter of them. The very smallest may be one in which the allocator gave memory back.
        sizes = [bytes_after(periods) for periods in range(300, 3100, 300)]
        growths = sorted(after - before for before, after in zip(sizes, sizes[1:]))
        self.assertLess(growths[1], 300 * 32, growths)
        self.assertLess(len(files()), 10)

    def test_no_burst_after_a_freeze(self):
        configure("enable = true, interval = 100ms, output = part-%n.folded")
        program = self.launch("start=app.conf serve")
        self.until(files)
        os.kill(program.pid, signal.SIGSTOP)
        time.sleep(1)
        before, thawed = len(files()), time.monotonic()
        os.kill(program.pid, signal.SIGCONT)
        self.until(lambda: len(files()) >= before + 4)
        # One may have been under way, and one is for the freeze. The other two take their time.
        self.assertGreater(time.monotonic() - thawed, 0.19)
