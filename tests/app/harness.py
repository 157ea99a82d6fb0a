"""Runs programs in a scratch folder, and reads the profiles that they leave there."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
import unittest
from collections import Counter, defaultdict
from pathlib import Path

PROF, PRELOAD, SHARED, STATIC, UNLINKED = (os.environ[f"APP_{name}"] for name in
                                           ("PROF", "PRELOAD", "SHARED", "STATIC", "UNLINKED"))
TRACED = os.environ["APP_TRACED"]
IS_SANITIZED = os.environ["APP_SANITIZERS"] != "none"
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("PROF_", "DD_"))}
ENVIRONMENT["ASAN_OPTIONS"] = "verify_asan_link_order=0"
PATIENCE = 60
OK, ERR_RUNNING, ERR_INVALID, ERR_IO = "0", "1", "3", "4"

needs_root = unittest.skipUnless(os.geteuid() == 0, "only root can drop privileges")
needs_plain_build = unittest.skipIf(IS_SANITIZED, "a sanitizer's allocator would be tested, or must be in the program")


def times(*paths):
    """Each function's microseconds, with what it calls."""
    found = Counter()
    for path in paths:
        if str(path).endswith(".folded"):
            text = Path(path).read_text()
        else:
            text = subprocess.run([PROF, "convert", path, "--format", "folded", "--output", "-"], check=True,
                                  stdout=subprocess.PIPE, text=True).stdout
        for line in text.splitlines():
            stack, _, value = line.rpartition(" ")
            for function in {"", *stack.split(";")}:
                found[function] += int(value)
    return found


def files(pattern="*.folded"):
    return sorted(str(path) for path in Path().glob(pattern) if not path.is_symlink())


def status_of(pid, key):
    return next(line.split()[1] for line in Path(f"/proc/{pid}/status").read_text().splitlines()
                if line.startswith(f"{key}:"))


def catches(pid, number=signal.SIGTERM):
    """True of a subject for just as long as it is profiled."""
    return bool(int(status_of(pid, "SigCgt"), 16) >> (number - 1) & 1)


def cpu_us(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) // 1000


def configure(text, path="app.conf"):
    Path(path).write_text("[prof]\n" + text.replace(", ", "\n") + "\n")


class Program:
    """`said` holds the rest of each line of its output, by the line's first word."""

    def __init__(self, command, variables):
        self.said = defaultdict(list)
        self.log = tempfile.NamedTemporaryFile("r")
        with open(self.log.name, "a") as log:
            self.process = subprocess.Popen(command, env=ENVIRONMENT | variables, text=True, stdin=subprocess.PIPE,
                                            stdout=subprocess.PIPE, stderr=log, start_new_session=True,
                                            preexec_fn=self.reset_signals)
        self.pid = self.process.pid

    @staticmethod
    def reset_signals():
        """A job in the background starts with some ignored."""
        for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
            signal.signal(number, signal.SIG_DFL)

    @property
    def errors(self):
        """Without LeakSanitizer's remark, in any forked child, on the parent's threads."""
        return re.sub(r"==\d+==Running thread \d+ was not suspended.*\n", "", Path(self.log.name).read_text())

    def read_until(self, wanted):
        while line := self.process.stdout.readline():
            word, _, rest = line.rstrip("\n").partition(" ")
            self.said[word].append(rest)
            if word == wanted:
                return rest
        assert wanted is None, f"it never said {wanted}: {dict(self.said)} {self.errors}"
        return None

    def tell(self, words):
        """For a subject at its prompt."""
        if not self.said["prompt"]:
            self.read_until("prompt")
        print(words, file=self.process.stdin, flush=True)
        self.read_until("prompt")

    def state(self):
        self.tell("state")
        return self.said["state"][-1]

    def finish(self):
        """Waits for its descendants too, which share its output."""
        self.process.stdin.close()
        self.read_until(None)
        return self.process.wait(PATIENCE)

    def close(self):
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        with self.process, self.log:
            pass


class AppCase(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, "/")
        os.chdir(folder.name)
        signal.signal(signal.SIGALRM, lambda *_: self.fail("it hangs"))
        signal.alarm(2 * PATIENCE)

    def launch(self, words, program=SHARED, **variables):
        launched = Program([program, *(words.split() if isinstance(words, str) else words)], variables)
        self.addCleanup(launched.close)
        return launched

    def complete(self, words, program=SHARED, status=0, errors=None, **variables):
        launched = self.launch(words, program, **variables)
        self.assertEqual(launched.finish(), status, f"{dict(launched.said)} {launched.errors}")
        self.assertRegex(launched.errors, errors or r"\A\Z")
        return launched

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline, "it never happened")
            time.sleep(0.005)

    def let_work(self, pid, ms=40):
        began = cpu_us(pid)
        self.until(lambda: cpu_us(pid) > began + 1000 * ms)

    def assert_holds(self, paths, program, *functions):
        """The files hold the time that these of the subject's functions measured, and none of the others'."""
        found = times(*([paths] if isinstance(paths, str) else paths))
        for function in "first", "second", "third":
            truth = sum(map(int, program.said[function])) if function in functions else 0
            self.assertEqual(truth > 0, function in functions)
            allowed = 15000 + truth / 5 if truth else 0
            self.assertAlmostEqual(found[function], truth, delta=allowed, msg=f"{function} in {paths}")
