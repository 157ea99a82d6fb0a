"""--instructions, of a benchmark program and of `prof compare`.

usage: instructions.py PROF OLD NEW [TEST...]
"""

import json
import os
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from command import CommandCase

OLD, NEW = (Path(sys.argv.pop(1)).resolve() for _ in range(2))


def run(program, *flags, status=0, **variables):
    done = subprocess.run([program, "--instructions", *flags], env=os.environ | variables, capture_output=True,
                          text=True, timeout=100, check=False)
    assert done.returncode == status, done
    return done.stdout + done.stderr


def counts(program, *flags, **variables):
    run(program, "--json=counts.json", *flags, **variables)
    return {each["name"]: each for each in json.loads(Path("counts.json").read_text())["libprof"]["benchmarks"]}


def write(path, instructions, **additions):
    rows = [{"name": name, "instructions": count} for name, count in instructions.items()]
    Path(path).write_text(json.dumps({"benchmarks": rows, "libprof": {"version": 1, "benchmarks": []} | additions}))


class CountsCase(CommandCase):
    def compare(self, status, *arguments):
        found, output, errors = self.finish("compare", *arguments)
        self.assertEqual(found, status, output + errors)
        return output


@unittest.skipIf(b"__asan_init" in OLD.read_bytes(), "valgrind can't run a program with a sanitizer")
class Programs(CountsCase):
    def test_set_up_is_left_out_and_functions_are_exact(self):
        old, new = (counts(program, "--filter=pipeline")["pipeline"] for program in (OLD, NEW))
        functions = {each["name"]: each["self_instructions"] for each in old["functions"]}
        self.assertEqual(set(functions), {"parse", "validate", "prof_benchmark_pipeline"})
        self.assertEqual(functions["parse"] - functions["validate"], 16000)
        self.assertIn(functions["validate"] - 2000, range(1, 4))
        self.assertLess(functions["prof_benchmark_pipeline"], 20)
        self.assertAlmostEqual(new["instructions"] - old["instructions"], 200)

    def test_a_count_depends_on_nothing_around_it(self):
        name = "uses_stack_and_heap"
        moved = shutil.copy(OLD, "a" * 77)
        found = [counts(OLD, "--filter", name), counts(NEW, "--filter", name, "--filter=litters"),
                 counts(Path(moved).resolve(), "--filter=litters|stack", PADDING="x" * 1234,
                        LD_LIBRARY_PATH=str(OLD.parents[2]))]
        self.assertEqual(len({each[name]["instructions"] for each in found}), 1, found)
        chosen = " ".join(function["name"] for function in found[0][name]["functions"])
        self.assertRegex(chosen, "strlen|0x")
        self.assertNotRegex(chosen, "avx|evex|erms")

    def test_each_complexity_is_recognised(self):
        self.assertEqual(dict(re.findall(r"Complexity of grows_(\w+): (.*)", run(OLD, "--filter=grows"))),
                         {"constant": "constant", "log": "log n", "linear": "n", "linear_log": "n log n",
                          "square": "n²"})

    def test_what_goes_wrong_is_told_by_name(self):
        said = run(OLD, "--filter=faulty|empty|delegates", status=1)
        for line in ["error: faulty_crash: It was killed by a signal: Terminated", "error: faulty_input: No input",
                     "error: faulty_exit: It ended the program", "warning: empty: The body was optimised away",
                     "warning: delegates: Other threads worked too"]:
            self.assertIn(line, said)

    def test_without_valgrind_it_says_what_to_install(self):
        self.assertIn("apt install valgrind", run(OLD, status=2, PATH="/nowhere"))

    def test_one_percent_is_caught_and_named(self):
        report = self.compare(1, "--instructions", OLD, NEW, "--filter=pipeline|grows_log", "--threshold=0.5")
        self.assertRegex(report, r"pipeline got slower \(\+1\.0%\).*\n.*\n.* \+200  validate, called by \w+\n\n")
        self.assertIn("4 benchmarks: 3 same, 1 slower.", report)

    def test_a_baseline_is_compared_with_a_program(self):
        run(OLD, "--filter=worsens", "--json=baseline.json")
        self.compare(0, "--instructions", "baseline.json", OLD, "--filter=worsens", "--threshold=0")
        report = self.compare(1, "--instructions", "baseline.json", NEW, "--filter=worsens")
        self.assertIn("error: worsens: Its complexity got worse: it was n, and is now n²", report)
        self.assertIn("3 benchmarks: 3 faster.", report)

    def test_a_program_that_is_no_benchmark(self):
        for flags in [], ["--instructions"]:
            self.refused("ls is not a benchmark program", "compare", *flags, shutil.which("ls"), OLD)


class Files(CountsCase):
    def test_the_threshold_is_exact(self):
        write("old.json", {"a": 1000})
        for count, status, verdict in (1005, 0, "same"), (1005.01, 1, "slower"), (994.99, 0, "faster"):
            write("new.json", {"a": count})
            self.assertIn(f"1 {verdict}.", self.compare(status, "old.json", "new.json", "--threshold=0.5%"))

    def test_another_toolchain_gets_a_warning(self):
        write("old.json", {"a": 9}, compiler="12.2.0", libc="2.36", cpu_model="one")
        write("new.json", {"a": 9}, compiler="14.1.0", libc="2.41", cpu_model="another")
        self.assertEqual(re.findall(r"warning: (.*?),", self.compare(0, "old.json", "new.json")),
                         ["The compiler has changed from 12.2.0 to 14.1.0", "The libc has changed from 2.36 to 2.41"])

    def test_times_and_counts_do_not_mix(self):
        write("counts.json", {"a": 9})
        timed = {"name": "a", "real_time": 9, "time_unit": "ns", "instructions": 9}
        Path("times.json").write_text(json.dumps({"benchmarks": [timed]}))
        Path("both.json").write_text(json.dumps({"benchmarks": [timed, {"name": "b", "instructions": 1}]}))
        self.refused("The new results are times and the others instructions", "compare", "counts.json", "times.json")
        self.refused("times.json holds times", "compare", "--instructions", "times.json", "times.json")
        self.refused("some rows have times, and others instructions", "compare", "both.json", "both.json")

    def test_markdown_keeps_names_as_text(self):
        write("old.json", {"<b>|*x*_@y": 100})
        write("new.json", {"<b>|*x*_@y": 150})
        self.assertEqual(self.compare(1, "old.json", "new.json", "--format=markdown").splitlines()[:7], [
            "### 1 benchmark: 1 slower.", "", "Instructions for one iteration, with a threshold of 5%.", "",
            "| old | new | change | verdict | benchmark |", "| --: | --: | --: | --: | :-- |",
            r"| 100 | 150 | +50.0% | **slower** | \<b\>\|\*x\*\_@&#8288;y |"])
        self.refused("--format is text or markdown", "compare", "old.json", "new.json", "--format=html")


if __name__ == "__main__":
    unittest.main(verbosity=2)
