"""Naming stripped code after the fact. Usage: test_later.py PROF SAMPLED TRACED LOOPBACK [TEST...]"""
import os
import pathlib
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import unittest

PROF, SAMPLED, TRACED, LOOPBACK = (os.path.abspath(sys.argv.pop(1)) for _ in range(4))


class Stripped(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)
        self.environment = {name: value for name, value in os.environ.items()
                            if not name.startswith(("DEBUGINFOD_", "PROF_")) and not name.lower().endswith("_proxy")}
        self.environment |= {"DEBUGINFOD_CACHE_PATH": str(self.folder / "cache"), "PROF_COLLECT": "heap",
                             "PROF_HEAP_INTERVAL": "1"}

    def run_program(self, *command, status=0, **variables):
        done = subprocess.run(command, cwd=self.folder, env=self.environment | variables, text=True,
                              capture_output=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def record(self, program, **variables):
        """Leaves whole.pb.gz and stripped.pb.gz, and the debug file deep in away/, beside a stripped copy."""
        (self.folder / "away/deep").mkdir(parents=True, exist_ok=True)
        libraries = re.search(r"libprof\S* => (.*)/", self.run_program("ldd", program).stdout)[1]
        shutil.copy(program, self.folder / "app")
        self.run_program("./app", "whole.pb.gz", LD_LIBRARY_PATH=libraries, **variables)
        self.run_program("objcopy", "--only-keep-debug", "--compress-debug-sections", "app", "away/deep/any name")
        self.run_program("strip", "app")
        shutil.copy(self.folder / "app", self.folder / "away/app")
        self.run_program("./app", "stripped.pb.gz", LD_LIBRARY_PATH=libraries, **variables)

    def stacks(self, file, *flags, metric="calls", **variables):
        output = self.run_program(PROF, "convert", file, "--format", "folded", "--metric", metric, *flags, **variables)
        return [line[line.find(";main;") + 1:] for line in output.stdout.splitlines()
                if "hidden_part" in line or "app+0x" in line]

    def record_calls(self, **variables):
        self.record(TRACED, PROF_MODE="trace", PROF_COLLECT="time", **variables)


class Command(Stripped):
    def test_allocations_get_the_names_and_lines_of_the_whole_program(self):
        if b"__asan_init" in pathlib.Path(SAMPLED).read_bytes():
            self.skipTest("a sanitizer's allocator would be tested, or must be in the program")
        self.record(SAMPLED)

        def callers(file, *flags):
            report = self.run_program(PROF, "report", file, "--callers", "inlined_part", "-m", "alloc_count", *flags)
            return report.stdout[report.stdout.index("inlined_part"):]

        self.assertIn("is stripped", self.run_program(PROF, "report", "stripped.pb.gz").stdout)
        self.assertEqual(self.stacks("stripped.pb.gz", "--symbols", "away", metric="alloc_count"),
                         ["main;hidden_part;inlined_part 10"])
        self.assertEqual(callers("stripped.pb.gz", "--symbols", "away"), callers("whole.pb.gz"))

    def test_calls_get_their_functions_in_every_command(self):
        self.record_calls()
        expected = self.stacks("whole.pb.gz")
        self.assertIn("main;hidden_part;inlined_part 10", expected)
        self.assertNotIn("main;hidden_part 1", self.stacks("stripped.pb.gz"))
        self.assertEqual(self.stacks("stripped.pb.gz", "--symbols", "away"), expected)
        self.run_program(PROF, "merge", "stripped.pb.gz", "stripped.pb.gz", "-o", "sum.pb.gz")
        self.run_program(PROF, "merge", "sum.pb.gz", "--symbols", "away/deep/any name", "-o", "named.pb.gz")
        self.assertIn("main;hidden_part;inlined_part 20", self.stacks("named.pb.gz"))
        for command in [["report", "--focus"], ["diff", "-m", "calls", "sum.pb.gz", "--callers"]]:
            output = self.run_program(PROF, *command, "hidden_part", "stripped.pb.gz", "--symbols", "away").stdout
            self.assertIn("hidden_part", output)
            self.assertNotIn("is stripped", output)

    def test_another_build_is_never_used(self):
        self.record_calls()
        shutil.copy(SAMPLED, self.folder / "away/deep/any name")
        done = self.run_program(PROF, "report", "stripped.pb.gz", "--symbols", "away")
        self.assertNotIn("hidden_part", done.stdout)
        self.assertRegex(done.stderr, r"no debug file for \S*/app, whose build id is [0-9a-f]+")
        done = self.run_program(PROF, "report", "stripped.pb.gz", "--symbols", "absent", status=2)
        self.assertIn("Can't read absent", done.stderr)

    def test_the_profiled_process_asks_no_server(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.setblocking(False)
            url = f"http://127.0.0.1:{server.getsockname()[1]}"
            self.record_calls(DEBUGINFOD_URLS=url)
            self.assertRaises(BlockingIOError, server.accept)
        done = self.run_program(PROF, "report", "stripped.pb.gz", DEBUGINFOD_URLS=url, DEBUGINFOD_RETRY_LIMIT="0")
        self.assertEqual(done.stderr.count("debuginfod failed"), 1)
        self.assertIn("app+0x", done.stdout)

    def start_debuginfod(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        server = subprocess.Popen(["debuginfod", "-p", str(port), "-d", ":memory:", "-c", "1", "-F", "away"],
                                  cwd=self.folder, env=self.environment | {"LD_PRELOAD": LOOPBACK},
                                  stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)
        return f"http://127.0.0.1:{port}"

    def test_debuginfod(self):
        self.record_calls()
        url, expected, deadline = self.start_debuginfod(), self.stacks("whole.pb.gz"), time.monotonic() + 60
        while self.stacks("stripped.pb.gz", DEBUGINFOD_URLS=url, DEBUGINFOD_RETRY_LIMIT="0") != expected:
            self.assertLess(time.monotonic(), deadline)  # it has to start, and to scan its folder
            shutil.rmtree(self.folder / "cache", ignore_errors=True)
            time.sleep(0.1)
        self.assertNotEqual(self.stacks("stripped.pb.gz"), expected)


class Pprof(Stripped):
    def test_pprof_can_finish_the_file(self):
        self.record_calls()
        top = ["go", "tool", "pprof", "-top", "-sample_index=calls"]
        self.assertRegex(self.run_program(*top, "stripped.pb.gz").stdout, r"\n +10 .* app\+0x")
        self.assertRegex(self.run_program(*top, TRACED, "stripped.pb.gz").stdout, r"\n +1 .* hidden_part\n")


if __name__ == "__main__":
    unittest.main(verbosity=2)
