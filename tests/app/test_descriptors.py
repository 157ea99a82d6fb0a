"""The profiler keeps out of the program's table of descriptors, and its threads out of the program's way."""

import os
import signal
from pathlib import Path

from harness import AppCase, configure, files, needs_plain_build, status_of, times

# Before Linux 5.9 there is no close_range, and containers refuse unshare.
KERNELS = "", "sandbox=no_close_range", "sandbox=no_unshare"


@needs_plain_build
class Descriptors(AppCase):
    def test_our_threads_leave_the_lowest_number_alone(self):
        configure("enable = true, interval = 2ms, clock = wall, watch = true, keep = 3, output = app.%n.html")
        for kernel in KERNELS:
            with self.subTest(kernel):
                self.complete(f"{kernel} start=app.conf use_lowest=250")
                self.assertTrue(all(Path(name).stat().st_size for name in files("*.html")))

    def test_a_scope_leaves_it_to_another_thread(self):
        for kernel in KERNELS:
            with self.subTest(kernel):
                scopes = "repeat=100000 scope=scope.%n.html nap=1 end end"
                self.complete(f"{kernel} thread use_lowest=400 end nap=5 {scopes}", PROF_ENGINE="timer")
                self.assertGreater(len(files("*.html")), 0)

    def test_a_record_lock_on_the_program_is_kept(self):
        configure("enable = true, output = app.folded")
        self.complete("lock_program scope=scope.folded first=20 end check_lock "
                      "start=app.conf first=20 control check_lock")
        self.assertTrue(times("scope.folded")["first"] and times("app.folded")["first"])

    def test_no_pipe_is_held_open(self):
        configure("enable = true, clock = wall, output = app.folded")
        for kernel in KERNELS:
            self.complete(f"{kernel} open_pipe start=app.conf nap=20 check_pipe")

    def test_our_threads_log_to_the_programs_streams_as_they_are_now(self):
        for words, stream in ("redirect_errors=errors", lambda _: Path("errors").read_text()), \
                             ("take_log", lambda program: program.said["log"][0]):
            configure("enable = true, output = gone/app.folded")
            os.mkdir("gone")
            program = self.launch(f"start=app.conf {words} prompt leave=_exit")
            program.read_until("prompt")
            os.rmdir("gone")
            self.assertEqual((program.finish(), program.errors), (7, ""))
            self.assertIn("Can't write", stream(program))


@needs_plain_build
class Threads(AppCase):
    def test_they_end_with_a_last_thread_that_libc_does_not_see_ending(self):
        configure("enable = true, clock = wall, output = app.folded")
        self.complete("start=app.conf first=30 leave_raw=3", status=3)
        self.assertGreater(times("app.folded")["first"], 10000)

    def test_there_are_none_while_min_duration_is_far_off(self):
        configure("enable = true, min_duration = 1h")
        program = self.launch("start=app.conf prompt")
        program.read_until("prompt")
        self.assertEqual(status_of(program.pid, "Threads"), "1")
        os.kill(program.pid, signal.SIGTERM)
        self.assertEqual((program.finish(), files("*")), (-signal.SIGTERM, ["app.conf"]))

    def test_they_start_once_the_process_has_proved_not_to_be_brief(self):
        configure("enable = true, min_duration = 1h")
        program = self.launch("start=app.conf serve")
        self.until(lambda: status_of(program.pid, "Threads") != "1")

    def test_they_start_in_time_for_any_ending(self):
        configure("enable = true, min_duration = 1ms, output = app.folded")
        for words, status in ("churn", -signal.SIGTERM), ("handle=_exit churn", 7), ("prompt", -signal.SIGTERM):
            for _ in range(3):
                program = self.launch(f"start=app.conf nap=2 {words}", MALLOC_ARENA_MAX="8" if status == 7 else "1")
                program.read_until("prompt" if words == "prompt" else "serving")
                os.kill(program.pid, signal.SIGTERM)
                self.assertEqual((program.process.wait(10), files()), (status, ["app.folded"]), words)
                os.remove("app.folded")
        self.complete("start=app.conf nap=2 leave=_exit", status=7)
        self.assertEqual(files(), ["app.folded"])
