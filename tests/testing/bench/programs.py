"""A benchmark program, used as a person or a script would. Exact figures are of CPU time, which load does not change.

usage: programs.py SAMPLES [TEST...]
"""

import contextlib
import json
import os
import pty
import re
import statistics
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

SAMPLES = Path(sys.argv.pop(1)).resolve()
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PROF_")}
ENVIRONMENT |= {"TERM": "xterm", "LC_ALL": "C"}
BRIEF = ["--repetitions=6", "--min-time=3ms"]


def refuse_constant(word):
    raise ValueError(f"{word} is not JSON")


class ProgramCase(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, "/")
        os.chdir(folder.name)

    def finish(self, *flags, env=None, status=0, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        done = subprocess.run([SAMPLES, *flags], env=ENVIRONMENT | (env or {}), text=True, timeout=120, **options)
        self.assertEqual(done.returncode, status, f"{done.stdout}{done.stderr}")
        return done

    def measure(self, pattern, *flags, **options):
        """Leaves the table and the JSON in self, and returns libprof's part by name."""
        self.table = self.finish(*BRIEF, "--filter", pattern, "--json", "out.json", *flags, **options).stdout
        self.json = json.loads(Path("out.json").read_text(), parse_constant=refuse_constant)
        return {each["name"]: each for each in self.json["libprof"]["benchmarks"]}

    def rows(self, name):
        return [row for row in self.json["benchmarks"] if row["name"] == name]

    def assert_us(self, ns, us):
        self.assertTrue(us * 0.97 < ns / 1000 < us * 1.3 + 10, f"{ns} ns is not about {us} us")


class Times(ProgramCase):
    def test_sizes_have_their_own_times_without_the_set_up(self):
        results = self.measure("^burn")
        self.assertEqual(list(results), ["burn/100", "burn/400"])
        for us in 100, 400:
            result = results[f"burn/{us}"]
            self.assert_us(result["cpu_ns"], us)
            times = sorted(row["real_time"] for row in self.rows(f"burn/{us}"))
            self.assertEqual((len(times), result["wall_low_ns"], result["wall_high_ns"]), (6, times[0], times[-1]))
            self.assertAlmostEqual(result["wall_ns"], statistics.median(times), places=2)
        self.assertRegex(self.table,
                         r"wall +95% interval +cpu +allocs +allocated +peak +items +bytes +outliers +benchmark")
        self.assertRegex(self.table, r"s  +[-+][\d.]+% \.\. \S+ +\d+ us +0( +0 B){2} +[\d.]+ [kM]/s +[\d.]+ [MG]iB/s "
                                     r"+\d of 6  burn/400\n")

    def test_repetitions_are_interleaved(self):
        self.measure("^burn", "--no-allocations")
        self.assertEqual(re.findall("set-up of (.*)", self.table), ["burn/100", "burn/400"] * 6)
        self.assertNotIn("allocs", self.table)

    def test_iterations_fill_the_time(self):
        self.measure("^tiny", "--min-time=8ms")
        for row in self.rows("tiny"):
            self.assertGreater(row["iterations"] * row["real_time"], 7.99e6)
        self.assertLess(statistics.median(row["iterations"] * row["cpu_time"] for row in self.rows("tiny")), 16e6)

    def test_waiting_is_wall_time_but_not_cpu_time(self):
        result = self.measure("^nap")["nap"]
        self.assertGreater(result["wall_ns"], 1e6)
        self.assertLess(result["cpu_ns"], 0.5e6)
        self.assertTrue(result["waits"])
        self.assertNotIn("other work had the CPU", self.table)

    def test_untimed_work_is_in_no_figure(self):
        result = self.measure("^prepared")["prepared"]
        self.assert_us(result["cpu_ns"], 200)
        self.assertLess(min(row["real_time"] for row in self.rows("prepared")), 800e3)
        self.assertEqual((result["allocations"], result["allocated_bytes"]), (2, 128))
        self.assertRegex(self.table, " 2 +128 B ")

    def test_allocations_are_of_all_threads(self):
        self.assertAlmostEqual(self.measure("^threaded")["threaded"]["allocated_bytes"], 1e6, delta=1e4)

    def test_a_cold_start_is_not_timed(self):
        self.assert_us(self.measure("^cold_start")["cold_start"]["cpu_ns"], 50)

    def test_an_outlier_is_counted_and_does_not_move_the_median(self):
        result = self.measure("^one_outlier", "--repetitions=12")["one_outlier"]
        self.assert_us(result["cpu_ns"], 100)
        self.assertGreaterEqual(result["outliers"], 1)
        self.assertRegex(self.table, "[1-5] of 12  one_outlier")

    def test_a_profile_shares_out_an_iteration(self):
        result = self.measure("^stages", "--profile")["stages"]
        shares = {function["name"]: function["self_ns"] / result["wall_ns"] for function in result["functions"]}
        self.assertAlmostEqual(sum(shares.values()), 1)
        self.assertAlmostEqual(shares["parse"], 0.75, delta=0.15)
        self.assertAlmostEqual(shares["render"], 0.25, delta=0.15)
        self.assertNotIn("prepare", shares)
        self.assertEqual(result["functions"][0]["caller"], "prof_benchmark_stages")
        self.assertRegex(self.table, r"stages, from [\d,]+ samples:\n.*\n.*%  parse\n.*%  render\n")

    def test_a_profile_shows_where_a_body_waits(self):
        self.assertIn("nanosleep", self.measure("^nap", "--profile", "--max-time=1s")["nap"]["functions"][0]["name"])


class Warnings(ProgramCase):
    def test_a_body_that_was_optimised_away(self):
        results = self.measure("^(removed|folded|tiny)$")
        self.assertEqual({name: result["optimised_away"] for name, result in results.items()},
                         {"removed": True, "folded": True, "tiny": False})
        self.assertIn("warning: removed: The body was optimised away", self.table)

    def test_times_that_scatter(self):
        self.assertTrue(self.measure("^erratic")["erratic"]["noisy"])
        self.assertRegex(self.table, r"warning: erratic: .* too noisy: the median is unsure by \d+%")

    def test_a_crowded_cpu(self):
        cpu = {min(os.sched_getaffinity(0))}
        with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as rival:
            try:
                os.sched_setaffinity(rival.pid, cpu)
                self.measure("^tiny", "--min-time=30ms", preexec_fn=lambda: os.sched_setaffinity(0, cpu))
            finally:
                rival.kill()
        self.assertRegex(self.table, r"warning: tiny: The machine is too noisy: other work had the CPU for \d+%")

    def test_the_cap_on_time_falls_on_the_slow_benchmark(self):
        began = time.monotonic()
        results = self.measure("^(slow_set_up|tiny)", "--max-time=2s", "--repetitions=20", "--min-time=1ms")
        self.assertLess(time.monotonic() - began, 5)  # it would take over 8 s
        self.assertEqual(len(self.rows("tiny")), 20)
        self.assert_us(results["slow_set_up"]["cpu_ns"], 50)
        self.assertIsNone(results["slow_set_up"]["wall_low_ns"])
        self.assertRegex(self.table, "warning: slow_set_up: The cap on time left room for only [1-4] of 20 repetitions")

    def test_repetitions_get_shorter_to_fit_the_cap(self):
        self.measure("^tiny", "--max-time=600ms", "--min-time=10s")
        self.assertIn("of 50.0 ms, shortened to fit --max-time", self.table)

    def test_a_benchmark_that_the_cap_left_out_has_failed(self):
        self.measure("^(slow_set_up|tiny)", "--max-time=300ms", status=1)
        self.assertIn("error: tiny: Time ran out", self.table)
        self.assertIn("slow_set_up: The cap on time left no room for counting allocations", self.table)


class Failures(ProgramCase):
    def test_each_is_reported_and_spares_the_others(self):
        results = self.measure("^(faulty|prepared)", status=1)
        self.assertEqual([(name, result["allocations"]) for name, result in results.items()], [("prepared", 2)])
        for name, message in {
            "break": "left early", "return": "left early", "late": "left early", "no_loop": "no PROF_BENCH_LOOP",
            "two_loops": "more than one loop", "nested": "more than one loop", "into": "is for other functions",
            "untimed": "PROF_BENCH_UNTIMED was left early", "size": "has none", "input": 'No "input"  [31m\ufffd',
        }.items():
            with self.subTest(name):
                [row] = self.rows(f"faulty_{name}")
                self.assertTrue(row["error_occurred"])
                self.assertIn(message, row["error_message"])
                self.assertIn(f"error: faulty_{name}: {row['error_message']}\n", self.table)

    def test_mistakes_are_named_before_any_run(self):
        for message, *flags in [
            ("No benchmark matches 'brun'; did you mean 'burn'?", "--filter", "brun"),
            ("No benchmark matches 'zzz'", "--filter=burn", "--filter=zzz", "--list"),
            ("not a regular expression", "--filter", "("),
            ("did you mean '--profile'?", "--profiel"),
            ("did you mean '--list'?", "-list"),
            ("Unknown flag '--benchmark_out'", "--benchmark_out=x"),
            ("Unexpected argument 'burn'", "burn"),
            ("--json needs a value", "--json"),
            ("--json needs a value", "--json", "--profile"),
            ("--list takes no value", "--list=yes"),
            ("not '0'", "--repetitions=0"),
            ("not 'soon'", "--max-time=soon"),
            ("absent", "--json", "absent/out.json"),
        ]:
            with self.subTest(flags):
                done = self.finish(*flags, status=2)
                self.assertEqual(done.stdout, "")
                self.assertIn(message, done.stderr)


class Output(ProgramCase):
    def test_list(self):
        self.assertEqual(self.finish("--list", "--filter=^nap", "--filter=n/|y_size").stdout,
                         "faulty_size\nburn/100\nburn/400\nnap\n")

    def test_a_flag_may_be_abbreviated(self):
        self.assertEqual(self.finish("--li", "--fil=^nap").stdout, "nap\n")
        self.assertIn("Unknown flag '--m'", self.finish("--m=1s", status=2).stderr)

    def test_the_manual_names_every_flag(self):
        flags = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", self.finish("--help").stdout, re.M)
        manual = (Path(__file__).resolve().parents[3] / "docs/benchmarks.md").read_text()
        self.assertEqual((len(flags), [flag for flag in flags if flag not in manual]), (10, []))

    def test_the_json_has_googles_layout(self):
        self.measure("^burn")
        google = json.loads((Path(__file__).resolve().parents[2] / "cli/samples/google-old.json").read_text())
        self.assertLessEqual(set(google["context"]) - {"mhz_per_cpu"}, set(self.json["context"]))
        for suffix in "", "_mean", "_median", "_stddev", "_cv":
            theirs = next(row for row in google["benchmarks"] if row["name"] == "copy/4096" + suffix)
            ours = self.rows("burn/400" + suffix)[0]
            self.assertLessEqual(set(theirs) - {"bytes_per_second"}, set(ours))
            for key in "run_type", "aggregate_name", "aggregate_unit":
                self.assertEqual(ours.get(key), theirs.get(key))
        rows = self.rows("burn/400")
        self.assertEqual([row["repetition_index"] for row in rows], list(range(6)))
        self.assertAlmostEqual(rows[0]["items_per_second"] * rows[0]["real_time"] / 1e9, 400)
        self.assertAlmostEqual(rows[0]["bytes_per_second"] * rows[0]["real_time"] / 1e9, 1 << 20, places=2)
        times = [row["real_time"] for row in rows]
        for name, value in {"mean": statistics.mean(times), "stddev": statistics.stdev(times),
                            "cv": statistics.stdev(times) / statistics.mean(times)}.items():
            self.assertAlmostEqual(self.rows(f"burn/400_{name}")[0]["real_time"] / value, 1, places=5)

    def test_json_on_standard_output_moves_the_table(self):
        done = self.finish(*BRIEF, "--filter=^tiny", "--json=-")
        self.assertEqual(json.loads(done.stdout)["libprof"]["version"], 1)
        self.assertIn("tiny", done.stderr)

    def test_the_json_goes_where_the_program_started(self):
        self.assertIn("wanders", self.measure("^wanders"))

    def test_a_full_disk_is_a_failure_and_the_results_are_rescued(self):
        done = self.finish(*BRIEF, "--filter=^tiny", "--json=/dev/full", env={"TMPDIR": os.getcwd()}, status=2)
        self.assertIn("No space left", done.stderr)
        [rescued] = Path().iterdir()
        self.assertIn("benchmarks", json.loads(rescued.read_text()))

    def test_the_locale_has_no_say(self):
        subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", "./comma"], check=True)
        self.measure("^(tiny|folded)", env={"LOCPATH": os.getcwd(), "LC_ALL": "comma", "NEEDS_COMMA": "1"})
        self.assertRegex(self.table, r"\d\.\d%")
        self.assertNotRegex(self.table, r"\d,\d")

    def test_progress_shows_only_on_a_terminal(self):
        self.assertEqual(self.finish(*BRIEF, "--filter=^tiny").stderr, "")
        ours, theirs = pty.openpty()
        self.finish(*BRIEF, "--filter=^tiny", stderr=theirs)
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while more := terminal.read(4096):
                shown += more
        self.assertIn(b"repetition 6 of 6: tiny", shown)
        self.assertTrue(shown.endswith(b"\r\033[K"))


if __name__ == "__main__":
    unittest.main()
