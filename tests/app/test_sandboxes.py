"""A program that enters a sandbox goes on as it would, and its profile is written first."""

import os
import resource
import signal
from pathlib import Path

from harness import OK, PRELOAD, PROF, SHARED, STATIC, TRACED, AppCase, configure, files, needs_plain_build, times

ONE_NOTE = r"\Aprof: The profile ends where the program entered a seccomp sandbox.*\n\Z"
FILES_NOTE = r"\Aprof: The profile ends here, where the program has restricted its access to files.*\n\Z"
ERR_UNAVAILABLE = "5"
MODES = ["clock = wall", "engine = itimer", "hz = 4000", "interval = 20ms, watch = true", "min_duration = 1ms"]
EVERYTHING = {"PROF_COLLECT": "time,heap,locks", "PROF_HEAP_INTERVAL": "1"}


@needs_plain_build
class Sandboxes(AppCase):
    def setUp(self):
        super().setUp()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        configure("enable = true, output = app.folded")

    def take_files(self, program, *functions):
        self.assert_holds(files(), program, *functions)
        for name in files():
            os.remove(name)

    def notes(self, path):
        return " ".join(" ".join([word, *rest]) for word, rest in self.complete(["report", path], PROF).said.items())

    def test_strict_mode(self):
        for linked in SHARED, STATIC:
            words = "start=app.conf first=30 label=a sandbox=strict end leave_raw=3"
            self.take_files(self.complete(words, linked, status=3, errors=ONE_NOTE), "first")

    def test_strict_mode_kills_as_it_would(self):
        self.complete("start=app.conf sandbox=strict nap=1", status=-signal.SIGKILL, errors=ONE_NOTE)

    def test_exit_makes_no_call_of_ours(self):
        for mode in MODES:
            with self.subTest(mode):
                configure(f"enable = true, output = app.folded, {mode}")
                program = self.complete("start=app.conf first=30 sandbox=tight state control", errors=ONE_NOTE)
                self.assertEqual(program.said["stop"], [OK])
                self.assertGreater(times(*files())["first"], 10000)
                for name in files():
                    os.remove(name)

    def test_the_profile_says_where_it_ends(self):
        self.complete("start=app.conf sandbox=tight", errors=ONE_NOTE, PROF_OUTPUT="app.pb.gz")
        self.assertIn("seccomp", self.notes("app.pb.gz"))

    def test_no_hook_makes_a_call_afterwards(self):
        words = ("start=app.conf thread label=early nap=60 allocate end end first=30 label=open sandbox={} end "
                 "thread label=late allocate end end child allocate end reap handle=exit miss_exec nap=60")
        for linked, kind, mode in (SHARED, "loose", "sample"), (SHARED, "loose_for_all", "sample"), \
                                  (TRACED, "loose_for_all", "trace"):
            with self.subTest(kind=kind, mode=mode):
                program = self.complete(words.format(kind), linked, errors=ONE_NOTE, PROF_MODE=mode, **EVERYTHING)
                self.assertEqual(program.said["child"], ["0"])

    def test_a_program_that_inherits_the_sandbox_is_left_alone(self):
        program = self.complete("first=30 sandbox=loose become second=10 start end", errors=ONE_NOTE,
                                LD_PRELOAD=PRELOAD, PROF_CONFIG="app.conf")
        self.assertEqual(len(program.said["second"]), 1)
        self.take_files(program, "first")

    def test_so_is_one_that_a_raw_clone_executes(self):
        program = self.complete("raw_child sandbox=loose become second=10 end end reap first=30",
                                LD_PRELOAD=PRELOAD, PROF_CONFIG="app.conf")
        self.assertEqual(program.said["child"], ["0"])
        self.take_files(program, "first")

    def test_a_filter_that_kills_for_some_arguments_is_fatal(self):
        self.take_files(self.complete("start=app.conf first=30 sandbox=some_prctl second=5", errors=ONE_NOTE), "first")

    def test_uploads_cannot_go_on_under_a_filter_that_kills_on_sockets(self):
        configure("enable = true, min_duration = 1h, upload = pyroscope, url = http://127.0.0.1:1")
        self.complete("start=app.conf sandbox=no_sockets", errors=ONE_NOTE)

    def test_a_scope_is_written_and_later_ones_are_refused(self):
        program = self.complete("repeat=20 scope=repeated.folded second=2 end end "
                                "scope=cut.folded first=30 sandbox=tight end scope=late.folded end", errors=ONE_NOTE)
        self.assertEqual((program.said["scope"][-1], files()), (ERR_UNAVAILABLE, ["cut.folded", "repeated.folded"]))
        self.take_files(program, "first", "second")

    def test_a_first_scope_inside_the_sandbox_is_refused(self):
        program = self.complete("state sandbox=tight scope=late.folded end")  # its first output makes calls of its own
        self.assertEqual(program.said["scope"], [ERR_UNAVAILABLE])

    def test_a_result_still_comes_at_the_end_of_its_scope(self):
        program = self.complete("result first=40 sandbox=loose end", errors=ONE_NOTE)
        self.assertGreater(int(program.said["result"][0]), 20_000_000)

    def test_profiling_goes_on_under_a_filter_that_spares_it(self):
        for kind in "probe", "no_sockets", "some_sockets":
            self.take_files(self.complete(f"start=app.conf first=30 sandbox={kind} second=30"), "first", "second")

    def test_no_call_is_missing_from_the_list(self):
        words = ("sandbox=listed start=app.conf thread label=a second=10 end end first=30 allocate nap=20 "
                 "control=flush control scope=scope.html first=5 end")
        for mode in *MODES, "mode = trace", "mode = count":
            with self.subTest(mode):
                configure(f"enable = true, dir = out, output = app.pb.gz, keep = 1, {mode}")
                program = self.complete(words, TRACED, **EVERYTHING)
                self.assertEqual([program.said[word] for word in ("start", "flush", "scope")], [[OK]] * 3)

    def test_a_filter_that_refuses_files(self):
        program = self.complete("start=app.conf first=30 sandbox=no_files second=30", errors=FILES_NOTE)
        self.take_files(program, "first")

    def test_landlock(self):
        if self.complete("landlock=.").said["landlock"] != ["present"]:
            self.skipTest("this kernel has no Landlock")
        self.take_files(self.complete("start=app.conf first=30 landlock=. second=30"), "first", "second")
        Path("other").mkdir()
        self.take_files(self.complete("start=app.conf first=30 landlock=other second=30", errors=FILES_NOTE), "first")
        program = self.complete("scope=scope.pb.gz first=30 landlock=other second=30 end", errors="Permission denied")
        self.assert_holds("scope.pb.gz", program, "first")
        self.assertIn("restrict", self.notes("scope.pb.gz"))
