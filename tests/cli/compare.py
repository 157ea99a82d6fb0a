"""`prof compare`, on files and on programs.

usage: compare.py PROF SAMPLE_BENCHMARKS [TEST...]
"""

import json
import os
import re
import sys
import unittest
from pathlib import Path

from command import ROOT, CommandCase

BENCHMARKS = Path(sys.argv.pop(1)).resolve()
STORED = ROOT / "tests/cli/samples"


def times(median, count=10, spread=0.01):
    return [median * (1 + spread * (2 * i / max(count - 1, 1) - 1)) for i in range(count)]


def rows(name, values, **more):
    return [{"name": name, "run_type": "iteration", "real_time": value, "cpu_time": 50, "time_unit": "ns"} | more
            for value in values]


def write(path, benchmarks, **more):
    Path(path).write_text(json.dumps({"benchmarks": benchmarks} | more))


class CompareCase(CommandCase):
    def compare(self, status, *arguments):
        """Returns each benchmark's verdict, and leaves all that was printed in self.text."""
        found, output, errors = self.finish("compare", *arguments)
        self.text = output + errors
        self.assertEqual(found, status, self.text)
        table = output.split("\n\n")[1].splitlines()[1:]
        return dict(re.search(r"\d+\+\d+ +(too few|\w+)  (.*)", line).group(2, 1) for line in table)

    def judge(self, status, old, new, *flags):
        write("old.json", old)
        write("new.json", new)
        return self.compare(status, "old.json", "new.json", *flags)


class Verdicts(CompareCase):
    def test_a_change_must_be_both_large_and_sure(self):
        for verdict, status, old, new, *flags in [
            ("same", 0, times(100), times(104.9)),
            ("slower", 1, times(100), times(105.1)),
            ("faster", 0, times(100), times(90)),
            ("same", 0, times(100), times(109), "--threshold", "10"),
            ("slower", 1, times(100), times(103), "--threshold=2.5%"),
            ("same", 0, times(100), times(200), "--clock=cpu"),
            ("same", 0, times(100), times(100, 8) + [900, 9000]),
            ("slower", 1, times(100, 9) + [9000], times(110)),
            ("unclear", 0, times(100, spread=0.5), times(108, spread=0.5)),
            ("slower", 1, times(100, 4), times(110, 4)),
            ("slower", 1, [100] * 10, [110] * 10),
            ("same", 0, [0] * 10, [0] * 10),
            ("slower", 1, [0] * 10, times(1)),
            ("too few", 2, times(100, 3), times(100, 3)),
            ("too few", 2, [100] * 3, [900] * 3, "--allow-missing"),
            ("too few", 2, times(100, 100), [100]),
            ("too few", 2, times(100, 3) + [900], times(200, 4)),
        ]:
            with self.subTest(old=old, new=new, flags=flags):
                self.assertEqual(self.judge(status, rows("a", old), rows("a", new), *flags), {"a": verdict})

    def test_the_table(self):
        self.judge(1, rows("a", times(2000)), rows("a", times(2.5), time_unit="us"))
        self.assertRegex(self.text, r"2.00 us  2.50 us  \+25.0%  1.08e-05  10\+10 +slower  a\n")
        self.assertIn("both sides need a run with --profile", self.text)
        self.assertIn("1 benchmark: 1 slower.", self.text)

    def test_missing_and_failed_benchmarks_pass_only_when_allowed(self):
        a, b = rows("a", times(100)), rows("b", times(100))
        for verdict, message, old, new in [
            ("missing", "missing from the new", b, []),
            ("failed", "new one failed or was skipped: no disk", b,
             b + [{"name": "b", "error_occurred": True, "error_message": "no disk"}]),
            ("failed", "old one failed or was skipped: later", rows("b", [0], skipped=True, skip_message="later"), b),
            ("failed", "No reason", [], rows("b", [0], error_occurred=True)),
            *[("failed", "not a number", b, b + rows("b", [bad])) for bad in (float("nan"), float("inf"), -1, "1")],
        ]:
            with self.subTest(new=new[-1:]):
                self.assertEqual(self.judge(2, a + old, a + new), {"a": "same", "b": verdict})
                self.assertRegex(self.text, f"error: b: .*{message}")
                self.judge(0, a + old, a + new, "--allow-missing")
                self.assertRegex(self.text, f"warning: b: .*{message}")

    def test_rows_of_one_name_that_are_no_repetitions_are_not_pooled(self):
        def twins(fast):
            return rows("a", times(fast), family_index=0) + rows("a", times(1000), family_index=1)
        self.assertEqual(self.judge(2, twins(10), twins(20)), {"a": "failed"})
        self.assertIn("Two benchmarks have this name", self.text)
        self.assertEqual(self.judge(0, rows("a", times(1), family_index=0), rows("a", times(1), family_index=1)),
                         {"a": "same"})
        write("old.json", [{"name": "a", "instructions": count} for count in (100, 300)])
        write("new.json", [{"name": "a", "instructions": 200}])
        status, output, _ = self.finish("compare", "old.json", "new.json")
        self.assertEqual((status, "two different counts" in output), (2, True))

    def test_an_added_benchmark_passes_but_not_alone(self):
        a, b = rows("a", times(100)), rows("b", times(100))
        self.assertEqual(self.judge(0, a, b + a), {"a": "same", "b": "added"})
        self.judge(2, a, b, "--allow-missing")
        self.assertIn("Nothing was compared", self.text)

    def test_filters(self):
        old, new = rows("a", times(1)) + rows("b", times(1)), rows("a", times(2)) + rows("b", times(1))
        self.assertEqual(self.judge(0, old, new, "--filter=^b", "--filter=b$"), {"b": "same"})
        self.refused("No benchmark matches 'c'", "compare", "old.json", "new.json", "--filter=b", "--filter=c")

    def test_machines_that_differ(self):
        machine = {"host_name": "one", "num_cpus": 2, "mhz_per_cpu": 3000, "caches": [{"size": 1024}]}
        write("old.json", rows("a", times(1)), context=machine)
        for warning, change in [("name: one, then two", {"host_name": "two"}), ("CPUs: 2, then 8", {"num_cpus": 8}),
                                ("MHz", {"mhz_per_cpu": 2000}), ("cache", {"caches": [{"size": 4096}]}),
                                (None, {"mhz_per_cpu": 2990})]:
            write("new.json", rows("a", times(1)), context=machine | change)
            self.compare(0, "old.json", "new.json")
            self.assertEqual(len(re.findall(f"The machines differ in .*{warning or ''}", self.text)), bool(warning))

    def test_names_stay_text(self):
        name = 'NaN "%s\033[31m\n'
        self.assertEqual(self.judge(0, rows(name, times(1)), rows(name, times(1))), {'NaN "%s [31m ': "same"})


class Functions(CompareCase):
    def blame(self, old, new, samples=10000, version=1):
        for path, costs in ("old.json", old), ("new.json", new):
            functions = [{"name": name, "self_ns": ns} for name, ns in costs]
            ours = {"version": version, "benchmarks": [{"name": "a", "samples": samples, "functions": functions}]}
            write(path, rows("a", times(sum(ns for _, ns in costs))), libprof=ours)
        self.compare(1, "old.json", "new.json")
        return re.findall(r"(\+[\d.]+ ns)  (\w+)$", self.text, re.M)

    def test_the_largest_growth_comes_first(self):
        self.assertEqual(self.blame([("big", 700), ("small", 100), ("gone", 50), ("twin", 100), ("twin", 50)],
                                    [("big", 705), ("small", 300), ("fresh", 90), ("twin", 150)]),
                         [("+200 ns", "small"), ("+90.0 ns", "fresh")])

    def test_growth_within_the_noise_of_sampling_is_not_named(self):
        self.assertEqual(self.blame([("f", 500), ("g", 500)], [("f", 600), ("g", 500)], samples=20), [])
        self.assertIn("No one function stands out", self.text)

    def test_a_later_release_still_has_its_times_compared(self):
        self.assertEqual(self.blame([("f", 1)], [("f", 2)], version=2), [])
        self.assertIn("of a later libprof", self.text)


class StoredFiles(CompareCase):
    def test_ours(self):
        verdicts = self.compare(1, STORED / "libprof-1-old.json", STORED / "libprof-1-new.json")
        self.assertEqual(verdicts["stages"], "slower")
        self.assertRegex(self.text, "stages got slower.*\n.*\n.*  render, called by prof_benchmark_stages\n")
        self.assertIn("warning: folded: The new body was optimised away", self.text)

    def test_googles(self):
        self.assertEqual(self.compare(1, STORED / "google-old.json", STORED / "google-new.json"),
                         {"copy/4096": "same", "parse": "slower", "scan/1000": "same", "scan/4000": "same",
                          "load": "failed"})
        self.assertIn("13.5 us  20.4 us  +50.7%  0.00794", self.text)

    def test_aggregates_alone_decide_nothing(self):
        self.compare(2, STORED / "google-aggregates.json", STORED / "google-new.json", "--allow-missing")
        self.assertIn("copy/4096: It has aggregates but no repetitions", self.text)


class BadInput(CompareCase):
    def test_damage_is_named_with_its_place(self):
        row = '{"name": "a", "real_time": 1, "time_unit": "ns"}'
        for message, text in [
            ("it is empty", " \n"),
            ("line 2, column 9: this is not valid JSON", '{"a": NaN,\n  "b":  oops}'),
            ("line 1, column 17: this is not valid JSON; was it cut short?", '{"benchmarks": ['),
            ("line 1, column 19: this is not valid JSON", '{"benchmarks": []}{}'),
            ("line 1, column 3: this is not JSON", "{}\0"),
            ("line 1, column 1001", "[" * 100000),
            ('it has no list called "benchmarks"', "[1]"),
            ("it holds no benchmarks", '{"benchmarks": []}'),
            ('benchmarks[1]: it has no "name"', f'{{"benchmarks": [{row}, 7]}}'),
            ('benchmarks[0]: it has no "real_time"', '{"benchmarks": [{"name": "a"}]}'),
            ('benchmarks[0]: its "time_unit" is not', f'{{"benchmarks": [{row.replace("ns", "min")}]}}'),
            ('its "json_schema_version" is over 1', '{"context": {"json_schema_version": 2}}'),
            ('libprof: it has no "version"', f'{{"benchmarks": [{row}], "libprof": {{}}}}'),
            ("libprof.benchmarks[0]: functions[0]: it needs",
             f'{{"benchmarks": [{row}], "libprof": {{"version": 1, '
             '"benchmarks": [{"name": "a", "functions": [1]}]}}'),
        ]:
            with self.subTest(text[:80]):
                Path("bad.json").write_text(text)
                self.refused("bad.json: " + message, "compare", STORED / "google-old.json", "bad.json")

    def test_another_kind_of_file_gets_its_cure(self):
        good = STORED / "google-old.json"
        Path("table.json").write_text("Benchmark  Time  CPU\nparse  13 ns  13 ns\n")
        Path("wide.json").write_text(good.read_text(), encoding="utf-16")
        Path("marked.json").write_text(good.read_text(), encoding="utf-8-sig")
        for message, path in ("--json FILE", "table.json"), ("prof diff", "app.pb.gz"), ("-f UTF-16", "wide.json"):
            self.refused(message, "compare", good, path)
        self.assertEqual(self.compare(0, good, "marked.json", "--filter=parse"), {"parse": "same"})

    def test_mistakes_are_named(self):
        good = STORED / "google-old.json"
        for message, *arguments in [
            ("Can't read absent", good, "absent"),
            ("Can't read absent", BENCHMARKS, "absent"),
            ("give two of a kind", good, BENCHMARKS),
            *[(f"not '{bad}'", good, good, f"--threshold={bad}") for bad in ("nan", "inf", "-1", "5x", "%")],
            ("wall or cpu", good, good, "--clock=sun"),
            ("not a regular expression", good, good, "--filter=("),
            ("are for programs", good, good, "--repetitions=20"),
            ("from 6 to", BENCHMARKS, BENCHMARKS, "--repetitions=5"),
            ("not '0s'", BENCHMARKS, BENCHMARKS, "--min-time=0s"),
        ]:
            with self.subTest(arguments):
                self.refused(message, "compare", *arguments)


def script(name, text):
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    os.chmod(name, 0o755)
    return name


def variant(name, setting=""):
    return script(name, f'echo {name} "$@" >> turns; {setting} exec "{BENCHMARKS}" "$@"')


class Turns(CompareCase):
    def test_a_slower_function_is_caught_and_named(self):
        verdicts = self.compare(1, variant("old"), variant("new", "RENDER_STEPS=70000"), "--filter=^stages",
                                "--filter=^burn/1", "--threshold=30")
        self.assertEqual(verdicts, {"burn/100": "same", "stages": "slower"})
        self.assertRegex(self.text, "stages got slower.*\n.*\n.*  render, called by")
        turns = Path("turns").read_text().splitlines()
        self.assertEqual([turn.split()[0] for turn in turns[:8]], ["old", "new", "new", "old"] * 2)
        self.assertRegex(turns[-1], r"--profile --filter=\^stages\$$")

    def test_a_longer_wait_counts(self):
        self.assertEqual(self.compare(1, variant("old"), variant("new", "NAP_US=20000"), "--filter=^nap"),
                         {"nap": "slower"})

    def test_a_benchmark_in_doubt_gets_more_turns_and_noise_raises_no_alarm(self):
        for turn, (noisy, drifting) in enumerate([(100, 100), (100, 300), (130, 900), (80, 50), (100, 20)]):
            write(f"{turn}.new", rows("noisy", [noisy]) + rows("drifting", [drifting]))
            write(f"{turn}.old", rows("noisy", [100]) + rows("drifting", [drifting]))
        player = 'n=$(cat $0.n 2>/dev/null || echo 0); echo $((n + 1)) > $0.n; cat $((n % 5)).{} > "${{1#--json=}}"'
        self.assertEqual(self.compare(0, script("old", player.format("old")), script("new", player.format("new"))),
                         {"noisy": "same", "drifting": "same"})
        self.assertGreater(int(Path("new.n").read_text()), 10)

    def test_a_failed_benchmark_is_no_pass(self):
        self.assertEqual(self.compare(2, BENCHMARKS, BENCHMARKS, "--filter=faulty_break|^burn/1", "--threshold=50"),
                         {"faulty_break": "failed", "burn/100": "same"})

    def test_a_program_that_gives_no_results(self):
        for message, text in [("was killed by a signal: Terminated", "kill $$"), ("wrote no results", "true"),
                              ("ended with status 3. It said:\nno licence", "echo no licence >&2; exit 3")]:
            self.refused("bad " + message, "compare", script("bad", text), BENCHMARKS)
        os.chmod("bad", 0o644)
        self.refused("Can't run bad: Permission denied", "compare", "bad", BENCHMARKS)
        self.refused("No benchmark matches 'zzz'", "compare", BENCHMARKS, BENCHMARKS, "--filter=zzz")


if __name__ == "__main__":
    unittest.main()
