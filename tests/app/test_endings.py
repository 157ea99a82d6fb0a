"""However the program ends, the profile is written, and the program ends as it would have."""

import os
import resource
import signal
import time
from pathlib import Path

from harness import SHARED, STATIC, AppCase, configure, files, needs_plain_build, times


class Endings(AppCase):
    def setUp(self):
        super().setUp()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        configure("enable = true, output = app.folded")

    def signalled(self, words, number, status, **options):
        Path("app.folded").unlink(missing_ok=True)
        program = self.launch("start=app.conf " + words, **options)
        program.read_until("serving")
        self.let_work(program.pid)
        began = time.monotonic()
        os.kill(program.pid, number)
        self.assertEqual((program.finish(), program.errors), (status, ""))
        return time.monotonic() - began

    def test_exits_from_any_thread(self):
        for how in "exit", "_exit", "_Exit", "quick_exit":
            for words in f"first=30 leave={how}", f"thread first=30 leave={how} end nap=60000":
                with self.subTest(words):
                    self.assert_holds("app.folded", self.complete("start=app.conf " + words, status=7), "first")
                    os.remove("app.folded")

    def test_last_thread(self):
        program = self.complete("start=app.conf thread first=40 end leave=pthread_exit")
        self.assert_holds("app.folded", program, "first")

    def test_last_thread_while_only_watching(self):
        configure("watch = true")
        self.complete("start=app.conf thread nap=10 end leave=pthread_exit")

    def test_signals(self):
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGPIPE:
            with self.subTest(number):
                self.signalled("serve", number, -number)
                self.assertGreater(times("app.folded")["serve"], 25000)

    def test_signal_with_the_static_library(self):
        self.signalled("serve", signal.SIGTERM, -signal.SIGTERM, program=STATIC)
        self.assertGreater(times("app.folded")["serve"], 25000)

    def test_signal_while_asleep(self):
        program = self.launch("start=app.conf first=30 nap=60000")
        program.read_until("first")
        os.kill(program.pid, signal.SIGTERM)
        self.assertEqual(program.finish(), -signal.SIGTERM)
        self.assert_holds("app.folded", program, "first")

    def test_handlers_of_the_program(self):
        for how in "handle=_exit", "handle=raise", "handle_once=raise", "handle_once=kill":
            with self.subTest(how):
                self.signalled(f"{how} serve", signal.SIGTERM, 7 if how == "handle=_exit" else -signal.SIGTERM)
                self.assertGreater(times("app.folded")["serve"], 25000)

    def test_ignored_signal_stays_ignored(self):
        program = self.launch("handle start=app.conf prompt")
        program.tell("first=30")
        os.kill(program.pid, signal.SIGTERM)
        program.tell("second=30")
        self.assertEqual(program.finish(), 0)
        self.assert_holds("app.folded", program, "first", "second")

    @needs_plain_build
    def test_first_process_of_a_container_survives_its_signal(self):
        container = ["--user", "--map-root-user", "--pid", "--fork"]
        if self.launch([*container, "true"], "unshare").finish() != 0:
            self.skipTest("this machine allows no new namespaces")
        words = "start=app.conf first=30 leave=raise second=30".split()
        program = self.complete([*container, SHARED, *words], "unshare")
        self.assert_holds("app.folded", program, "first", "second")

    @needs_plain_build
    def test_signal_inside_malloc(self):
        for arenas in ["1", "8"] * 4:
            self.signalled("churn", signal.SIGTERM, -signal.SIGTERM, MALLOC_ARENA_MAX=arenas)
            self.assertGreater(times("app.folded")["churn"], 25000)

    @needs_plain_build
    def test_exit_from_a_handler_inside_malloc(self):
        for how in ["_exit", "exit"] * 4:
            self.signalled(f"handle={how} churn", signal.SIGTERM, 7)
            self.assertGreater(times("app.folded")["churn"], 25000)

    def test_signal_waits_five_seconds_at_most(self):
        os.mkfifo("full")
        reader = os.open("full", os.O_RDWR | os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        os.write(reader, bytes(1 << 20))
        configure("enable = true, output = full")
        program = self.launch("start=app.conf first=10 nap=60000")
        program.read_until("first")
        os.kill(program.pid, signal.SIGTERM)
        self.assertEqual(program.process.wait(8), -signal.SIGTERM)

    def test_exec_in_place(self):
        program = self.complete("start=app.conf first=40 move=/ become start=app.conf second=40 "
                                "become start=app.conf third=40 end end")
        later = sorted(set(files()) - {"app.folded"}, key=len)
        self.assertEqual((len(later), later[0]), (2, f"app.{program.pid}.folded"))
        for name, function in zip(["app.folded", *later], ["first", "second", "third"]):
            self.assert_holds(name, program, function)

    def test_failed_exec(self):
        program = self.complete("start=app.conf first=40 repeat=100 miss_exec end second=40")
        self.assert_holds(files(), program, "first", "second")
        self.assertEqual(files(), ["app.folded"])


class SamplingSignal(AppCase):
    """A preloaded profile begins before the program sets up its signals."""

    def setUp(self):
        super().setUp()
        configure("enable = true, output = app.folded")

    def test_program_takes_or_resets_it(self):
        claim, ignore = (f"{verb}={int(signal.SIGURG)}" for verb in ("claim", "ignore"))
        for words in claim, f"{ignore} read_urgent", "reset_signals", f"{ignore} reset_signals":
            with self.subTest(words):
                program = self.complete(f"start=app.conf first=30 {words} second=40")
                self.assert_holds("app.folded", program, "first", "second")

    def test_program_reads_it(self):
        self.complete("start=app.conf read_urgent")

    def test_child_of_a_program_that_reads_it(self):
        program = self.complete(f"ignore={int(signal.SIGURG)} start=app.conf child read_urgent first=40 end reap")
        self.assert_holds(files(), program, "first")

    def test_program_takes_every_signal(self):
        for engine in "timer", "itimer":
            program = self.complete("start=app.conf first=40 claim second=40", errors="The profile ends here",
                                    PROF_ENGINE=engine)
            self.assert_holds("app.folded", program, "first")
