"""Profiling leaves alone the state of libc and of the process that it shares with the program.

usage: process_state.py PROGRAM TRACED_PROGRAM PRELOAD_LIBRARY
"""

import os
import resource
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM, TRACED, PRELOAD = map(os.path.abspath, sys.argv[1:4])  # the library's name matters, so links stay
SAMPLING = [["mode=sample"], ["engine=timer"], ["engine=itimer"], ["clock=wall"],
            ["collect=time,heap,locks", "heap_interval=4096"]]
APP_WIDE = {"LD_PRELOAD": PRELOAD, "PROF_ENABLE": "true"}


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))


class ProcessState(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def check(self, command, variables=None, status=0, **conditions):
        def run(arguments, environment):
            done = subprocess.run(arguments, cwd=self.folder, env={"TMPDIR": str(self.folder)} | environment,
                                  stdout=subprocess.PIPE, text=True, timeout=60, check=False, **conditions)
            return done.returncode, done.stdout.splitlines()

        with self.subTest(f"{command[1:]} {variables}"):
            plain, profiled = run([PROGRAM], {}), run(command, variables or {})
            self.assertEqual((plain[0], plain[1][-1]), (0, "the exit handler ran"))
            self.assertEqual(profiled[0], status)
            self.assertEqual(profiled[1], plain[1])
            written = [path.unlink() for path in list(self.folder.iterdir())]
            self.assertTrue(written or conditions, "there is no profile")

    def test_a_sampled_scope(self):
        for options in SAMPLING:
            self.check([PROGRAM, *options])

    def test_a_traced_scope(self):
        for options in ["mode=count"], ["mode=trace"], ["mode=trace", "latency=true", "clock=wall"]:
            self.check([TRACED, *options])

    def test_app_wide(self):
        for options in [*SAMPLING, ["interval=5ms"]]:
            pairs = (option.split("=") for option in options)
            self.check([PROGRAM], APP_WIDE | {f"PROF_{key.upper()}": value for key, value in pairs})

    def test_an_ignored_signal_stays_ignored_across_exec(self):
        """The first exec fails, and the handler must then be back."""
        script = ("shopt -s execfail; unset LD_PRELOAD; exec /nothing; grep SigCgt /proc/$$/status; "
                  "exec grep SigIgn /proc/self/status")

        def masks(variables):
            lines = subprocess.check_output(["env", "--ignore-signal=URG,STKFLT,PWR", *variables, "bash", "-c", script],
                                            cwd=self.folder, text=True, stderr=subprocess.DEVNULL).splitlines()
            return [int(line.split()[1], 16) for line in lines]

        caught, ignored = masks(f"{name}={value}" for name, value in APP_WIDE.items())
        self.assertEqual(ignored, masks([])[1])
        self.assertTrue(caught >> (signal.SIGURG - 1) & 1)

    def test_our_failed_writes_raise_no_signal(self):
        """The profile exceeds `ulimit -f`, and the message about that goes to a pipe with no reader."""
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        self.check([PROGRAM, "mode=sample"], status=4, stderr=writer, preexec_fn=limit_file_size)
        self.check([PROGRAM], APP_WIDE | {"PROF_INTERVAL": "5ms"}, stderr=writer, preexec_fn=limit_file_size)


unittest.main(argv=sys.argv[:1] + sys.argv[4:])
