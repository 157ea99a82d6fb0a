"""Whole programs under `prof run --probe`, built in the ways that users do.

usage: programs.py PROF
"""

import collections
import os
import pstats
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROF = Path(sys.argv[1]).resolve()


def run(*command):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PROF_")}
    done = subprocess.run(command, env=inherited, capture_output=True, text=True)
    assert done.returncode == 0, f"{command} ended with {done.returncode}: {done.stderr}"
    return done


def build(compiler, source, *flags, output="program"):
    run(compiler, "-O2", "-g", HERE / source, *flags, "-o", output)


def probe(names, *arguments, flags=()):
    """What the program printed, and how often each function was called."""
    done = run(PROF, "run", "--probe", names, *flags, "--output", "out.pb.gz", "--", "./program", *arguments)
    calls = collections.Counter()
    folded = run(PROF, "convert", "out.pb.gz", "--metric", "calls", "--format", "folded", "--output", "-").stdout
    for stack, _, count in (line.rpartition(" ") for line in folded.splitlines()):
        calls[stack.rpartition(";")[2]] += int(count)
    return done.stdout, calls


class Programs(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        os.chdir(folder.name)

    def test_an_exception_passes_when_the_unwinder_itself_is_timed(self):
        build("g++", "programs/throws.cpp", "-static-libstdc++", "-static-libgcc")
        printed, calls = probe("*", flags=["--latency", "true"])
        self.assertEqual(printed.split(), ["destroyed", "destroyed", "caught"])
        self.assertEqual((calls["shop::check(int)"], calls["_Unwind_RaiseException"]), (2, 1))
        self.assertEqual(probe("shop::check")[1], {"shop::check(int)": 2})

    def test_an_exception_passes_with_libunwind(self):
        """It takes the place of libgcc's unwinder in any program that links it first."""
        build("g++", "programs/throws.cpp", "-Wl,--no-as-needed", "-l:libunwind.so.8")
        printed = probe("*", flags=["--latency", "true"])[0]
        self.assertEqual(printed.split(), ["destroyed", "destroyed", "caught"])

    def test_memcheck_finds_no_fault(self):
        build("gcc", "programs/loops.c")
        done = run(PROF, "run", "--probe", "fill", "--latency", "true", "--output", "out.%p.prof", "--",
                   "valgrind", "--quiet", "--error-exitcode=1", "./program")
        self.assertNotRegex(done.stderr, r"(==|--)\d+(==|--)")
        self.assertRegex("".join(path.read_text() for path in Path().glob("out.*")), r"(?s)Latency.* 10 .*\(fill\)")

    def test_padding_lets_a_loop_start_at_the_entry(self):
        for compiler, flags in ("gcc", []), ("gcc", ["-no-pie"]), ("clang", ["-fcf-protection"]):
            with self.subTest(compiler=compiler, flags=flags):
                build(compiler, "programs/loops.c", "-fpatchable-function-entry=5", *flags)
                self.assertEqual(probe("drain,fill")[1], {"drain": 10, "fill": 10})

    def test_pstats_has_the_counts_of_a_clone_and_their_callers(self):
        build("gcc", "programs/loops.c")
        self.assertRegex(run("nm", "program").stdout, r"fill\.(constprop|isra)")
        probe("fill")
        run(PROF, "convert", "out.pb.gz", "--output", "out.pstats")
        [row] = (row for key, row in pstats.Stats("out.pstats").stats.items() if key[2] == "fill")
        self.assertEqual((row[1], [(key[2], counts[0]) for key, counts in row[4].items()]), (10, [("main", 10)]))

    def test_callgrind_has_no_call_that_was_not_made(self):
        build("g++", "programs/throws.cpp")
        probe("main,shop::check", flags=["--collect", "locks"])
        graph = run(PROF, "convert", "out.pb.gz", "--format", "callgrind", "--output", "-").stdout
        self.assertEqual(sorted(re.findall(r"^calls=(\d+)", graph, re.M)), ["1", "2"])

    def test_a_timed_function_may_jump_to_dlopen_and_load_a_stripped_library(self):
        os.mkdir("plugins")
        build("gcc", "plugin.c", "-shared", "-fPIC", "-s", output="plugins/libstripped.so")
        build("gcc", "programs/loads.c", "-Wl,-rpath,$ORIGIN/plugins")
        calls = probe("load,libstripped.so:*", "libstripped.so", flags=["--latency", "true"])[1]
        self.assertEqual(calls, {"load": 1, "plugin_triple": 2})
        self.assertRegex(run(PROF, "report", "out.pb.gz").stdout, r"(?s)Latency of a call.*\(load\)")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
