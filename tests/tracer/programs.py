"""Whole programs, built and linked in the ways that users do.

usage: programs.py SHARED_LIBRARY STATIC_LIBRARY
"""

import collections
import os
import platform
import pstats
import re
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
SHARED, STATIC = (Path(word).resolve() for word in sys.argv[1:3])
HOOKS = "-finstrument-functions"
LINKED = [SHARED, f"-Wl,-rpath,{SHARED.parent}"]
HOST = HERE / "programs/host.c"


def run(*command, expect=0, **options):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PROF_")}
    done = subprocess.run(command, env=inherited | {f"PROF_{key.upper()}": value for key, value in options.items()},
                          capture_output=True, text=True)
    assert done.returncode == expect, f"{command} ended with {done.returncode}: {done.stderr}"
    return done


def build(*arguments, compiler="gcc", output="program"):
    run(compiler, "-O2", "-g", f"-I{HERE.parents[1]}", *arguments, "-o", output)


def read_folded():
    lines = (line.rpartition(" ") for line in Path("out.folded").read_text().splitlines())
    return [(stack, int(value)) for stack, _, value in lines]


def calls(*arguments, **options):
    """How often each function was called."""
    run("./program", *arguments, metric="calls", **options)
    found = collections.Counter()
    for stack, value in read_folded():
        found[stack.rpartition(";")[2]] += value
    return found


def callgrind_calls(path):
    found = collections.Counter()
    for name, count in re.findall(r"^cfn=(.*)\ncalls=(\d+)", Path(path).read_text(), re.M):
        found[name.partition("'")[0]] += int(count)
    return found


class Programs(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        os.chdir(folder.name)

    @unittest.skipUnless(platform.machine() == "x86_64", "it needs x86-64")
    def test_a_resumed_coroutine_is_the_caller_of_what_it_calls(self):
        """clang gives hooks only to the part that starts it."""
        for compiler in ["g++", "clang++"]:
            with self.subTest(compiler):
                build("-std=c++20", HOOKS, HERE / "programs/coroutine.cpp", *LINKED, compiler=compiler)
                run("./program", metric="calls")
                stacks = [(stack.split(";")[-2], count) for stack, count in read_folded() if stack.endswith("work()")]
                self.assertEqual(sorted(stacks), [("main", 1), ("producer()", 3)])

    def test_a_program_may_give_up_the_counter(self):
        build(HOOKS, HERE / "programs/no_counter.c", *LINKED)
        for early in [(), ("early",)]:
            self.assertEqual(calls(*early)["step"], 60000)
            for options in [{"mode": "trace"}, {"mode": "sample"}, {"mode": "sample", "collect": "time,heap,locks"}]:
                with self.subTest(early=early, **options):
                    began = time.monotonic()
                    run("./program", *early, clock="wall", **options)
                    elapsed_us = (time.monotonic() - began) * 1e6
                    self.assertTrue(0 < sum(us for _, us in read_folded()) < 2 * elapsed_us)

    def test_code_without_hooks_is_told_the_flag(self):
        build(HOST, *LINKED)
        for mode in ["trace", "count"]:
            self.assertIn(HOOKS, run("./program", mode=mode, expect=5).stderr)

    def test_a_frozen_clock_leaves_counts_exact(self):
        build(HOOKS, HOST, HERE / "programs/frozen_clock.c", *LINKED)
        for mode in ["trace", "count"]:
            self.assertEqual(calls(mode=mode), {"descend": 10, "twice": 9})

    def test_a_suspend_leaves_the_rate_alone(self):
        build("-D_GNU_SOURCE", f"-I{HERE.parents[1]}/src", HERE / "programs/suspend.c",
              STATIC.parent / "libprof-internal.a", "-lm")
        source, error = run("./program").stdout.split()
        if source != "counter":
            self.skipTest("the kernel does not trust this processor's counter")
        self.assertLess(float(error), 0.01)

    def test_each_way_of_linking(self):
        flags = run("pkg-config", "--static", "--libs", STATIC.parent / "meson-private/prof.pc").stdout.split()
        archive = [STATIC if flag == "-lprof" else flag for flag in flags]
        ways = [LINKED, ["-fno-plt", *LINKED], ["-no-pie", *LINKED], ["-Wl,--no-as-needed", "-lc", *LINKED], archive,
                ["-static", "-DSTATIC", *archive]]
        for way in ways:
            with self.subTest(way=way):
                if "-static" in way and run("pkg-config", "--modversion", "libdw").stdout.strip() == "0.192":
                    self.skipTest("libdw 0.192 lacks part of its static library")
                build(HOOKS, HOST, *way)
                self.assertEqual(calls(), {"descend": 10, "twice": 9})
                self.assertRegex(read_folded()[0][0], "(^|;)main;descend")

    def test_code_without_unwind_data(self):
        build(HOOKS, "-fno-asynchronous-unwind-tables", HOST, *LINKED)
        self.assertEqual(calls(mode="trace"), {"descend": 10, "twice": 9})

    def test_the_documented_flags_leave_functions_out(self):
        for compiler, flags in [("gcc", [HOOKS, f"{HOOKS}-exclude-file-list=helper.h,/usr/include"]),
                                ("gcc", [HOOKS, f"{HOOKS}-exclude-function-list=twice"]),
                                ("clang", [f"{HOOKS}-after-inlining"])]:
            with self.subTest(flags=flags):
                build(*flags, HOST, *LINKED, compiler=compiler)
                self.assertEqual(calls(), {"descend": 10})

    def test_a_library_that_takes_the_place_of_another(self):
        build(HOOKS, HOST, *LINKED)
        for name in ["alpha", "omega"]:
            build(HOOKS, "-shared", "-fPIC", f"-DNAME={name}", HERE / "programs/plugin.c", output=f"{name}.so")
        for mode in ["trace", "count"]:
            found = calls("./alpha.so", "./omega.so", "./alpha.so", mode=mode)
            self.assertEqual((found["alpha"], found["omega"], found["run"]), (200, 100, 3))

    def test_every_format_counts_recursion_once(self):
        build(HOOKS, HOST, *LINKED)
        run("./program", format="folded,pstats,callgrind,text")
        seconds = sum(value for stack, value in read_folded() if "descend" in stack) / 1e6
        row = next(row for key, row in pstats.Stats("out.pstats").stats.items() if key[2] == "descend")
        self.assertEqual(row[:2], (1, 10))
        self.assertAlmostEqual(row[3], seconds, delta=20e-6)
        annotated = run("callgrind_annotate", "--inclusive=yes", "--threshold=100", "out.callgrind")
        self.assertEqual(annotated.stderr, "")
        inclusive = re.search(r"^ *([\d,]+) .*host\.c:descend", annotated.stdout, re.M)[1]
        self.assertAlmostEqual(int(inclusive.replace(",", "")) / 1e9, row[3], delta=1e-6)
        self.assertRegex(Path("out.prof").read_text(), r"10/1 .*\(descend\)")

    def test_calls_in_stb_equal_those_that_callgrind_sees(self):
        build("-O0", "-c", HOOKS, HERE / "codecs.c", output="traced.o")
        build("-O0", HOOKS, HERE / "programs/codecs.c", "traced.o", *LINKED, "-lm")
        build("-O0", "-DPROF_DISABLE", HERE / "programs/codecs.c", HERE / "codecs.c", "-lm", output="plain")
        run("valgrind", "--tool=callgrind", "--compress-strings=no", "--callgrind-out-file=theirs", "./plain")
        own = set(re.findall(r" [tT] (\w+)", run("nm", "traced.o").stdout))
        expected = {name: count for name, count in callgrind_calls("theirs").items() if name in own}
        self.assertGreater(len(expected), 50)
        for mode in ["trace", "count"]:
            self.assertEqual(calls(mode=mode), expected)


unittest.main(argv=sys.argv[:1] + sys.argv[3:], verbosity=2)
