"""Scopes work in programs that share the process with another tool, or are linked statically.

usage: tools.py SHARED_LIBRARY ARCHIVE [UNITTEST ARGUMENTS]
"""

import os
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
LIBRARY, ARCHIVE = (Path(path).resolve() for path in sys.argv[1:3])
SHARED = [LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}"]
EVERYTHING = "collect=time,heap,locks"


class Host(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def build(self, compiler, *flags):
        subprocess.run([compiler, "-g", f"-I{HERE.parents[1]}", HERE / "program.c", *flags, "-o", "program"],
                       cwd=self.folder, check=True)

    def start(self, *command):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PROF_")}
        return subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False,
                              timeout=120)

    def check(self, *command, least=0.7, most=1.3):
        """Each thread's time in the profile is between these shares of what it measured."""
        with self.subTest(" ".join(command)):
            done = self.start(*command)
            self.assertEqual(done.returncode, 0, done.stderr)
            times = [line.split() for line in done.stdout.splitlines() if line.startswith("in_")]
            self.assertEqual(len(times), 2, done.stdout + done.stderr)
            report = (self.folder / "host.prof").read_text()
            for _, spent, found in times:
                self.assertTrue(least <= int(found) / int(spent) <= most, f"{times}\n{report}")

    def check_every_mode(self, *command, least=0.7):
        self.check(*command, "mode=sample", least=least)
        self.check(*command, "mode=sample", "engine=timer", EVERYTHING, least=least)
        self.check(*command, "mode=sample", "clock=wall", least=least, most=1000)
        self.check(*command, "mode=trace", EVERYTHING)
        self.check(*command, "mode=count", least=least)


class Sanitizers(Host):
    # clang links its runtime, and so its own pthread_create, into the program. New threads are then found late.
    COMPILERS = {"gcc": 0.7, "clang": 0.2}

    def test_address_and_undefined(self):
        for compiler, least in self.COMPILERS.items():
            self.build(compiler, "-fsanitize=address,undefined", "-fno-sanitize-recover", "-finstrument-functions",
                       "-Wl,--build-id=none", *SHARED)  # its file is then compared with its memory
            self.check_every_mode("./program", least=least)
            self.check("./program", "mode=sample", "probe=*", least=least)
            report = " ".join((self.folder / "host.prof").read_text().split())
            self.assertEqual("a sanitizer is linked into" in report, compiler == "clang")

    def test_thread(self):
        for compiler, least in self.COMPILERS.items():
            self.build(compiler, "-fsanitize=thread", "-finstrument-functions", *SHARED)
            self.check_every_mode("./program", least=least)


class Valgrind(Host):
    def test_no_errors_or_leaks(self):
        """It holds most signals back, so that samples are few."""
        self.build("gcc", "-finstrument-functions", *SHARED)
        self.check_every_mode("valgrind", "--quiet", "--error-exitcode=9", "--leak-check=full",
                              "--errors-for-leak-kinds=definite", "./program", least=0.0001)


class Debuggers(Host):
    def test_gdb_is_not_stopped(self):
        self.build("gcc", "-finstrument-functions", *SHARED)
        # Its news of threads could land in the middle of the program's lines.
        self.check_every_mode("gdb", "-nx", "-batch", "-return-child-result", "-ex", "set print thread-events off",
                              "-ex", "run", "--args", "./program")


class Builds(Host):
    def test_gprof_keeps_its_samples(self):
        self.build("gcc", "-pg", *SHARED)
        self.check("./program")
        header = struct.Struct("=20x B QQ II 16x")  # the file's header, then that of its histogram
        data = (self.folder / "gmon.out").read_bytes()
        _, _, _, bins, _ = header.unpack_from(data)
        self.assertGreater(sum(struct.unpack_from(f"={bins}H", data, header.size)), 0)

        refused = self.start("./program", "engine=itimer")
        self.assertEqual(refused.returncode, 3)
        self.assertIn("SIGPROF", refused.stderr)

    def test_a_static_program_finds_its_threads_late(self):
        if subprocess.run(["pkg-config", "--exact-version=0.192", "libdw"], check=False).returncode == 0:
            self.skipTest("libdw 0.192 lacks part of its static library")
        libraries = subprocess.run(["pkg-config", "--static", "--libs", "libdw"], capture_output=True,
                                   text=True, check=True).stdout.split()
        self.build("gcc", "-static", "-finstrument-functions", "-Wl,--eh-frame-hdr", ARCHIVE, *libraries, "-lm")
        self.check_every_mode("./program", least=0.2)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[3:], verbosity=2)
