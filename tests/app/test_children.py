"""Forks, execs and daemons, and the preload library."""

import os
import shutil
import signal
import sys
from pathlib import Path

from harness import (ERR_RUNNING, IS_SANITIZED, OK, PRELOAD, PROF, SHARED, STATIC, TRACED, UNLINKED, AppCase, catches,
                     configure, files, needs_plain_build, needs_root, status_of, times)

PRELOADED = {"LD_PRELOAD": PRELOAD, "PROF_CONFIG": "app.conf"}


class Children(AppCase):
    def setUp(self):
        super().setUp()
        configure("enable = true, output = app.folded")

    def test_each_has_its_own_profile(self):
        program = self.complete("start=app.conf first=40 vchild end child tell_pid=son start=app.conf second=40 "
                                "child tell_pid=grandson third=40 end reap end reap")
        [son], [grandson] = program.said["son"], program.said["grandson"]
        self.assertEqual((program.said["start"], len(files())), ([OK, OK], 3))
        self.assert_holds("app.folded", program, "first")
        self.assert_holds(f"app.{son}.folded", program, "second")
        self.assert_holds(f"app.{grandson}.folded", program, "third")

    def test_child_that_execs(self):
        program = self.complete("start=app.conf first=40 child second=40 move=/ become start=app.conf third=40 end "
                                "end reap")
        before, after = sorted(set(files()) - {"app.folded"}, key=len)
        self.assert_holds("app.folded", program, "first")
        self.assert_holds(before, program, "second")
        self.assert_holds(after, program, "third")

    def test_children_left_out(self):
        configure("enable = true, watch = true, children = false, output = app.folded")
        program = self.complete("child second=10 state end child become second=10 state end end reap first=40",
                                **PRELOADED)
        self.assertEqual((program.said["state"], files()), (["disabled,idle"] * 2, ["app.folded"]))
        self.assert_holds("app.folded", program, "first")

    def test_children_left_out_while_a_start_waits(self):
        configure("enable = true, watch = true, children = false")
        program = self.launch("scope=scope.folded start=app.conf child prompt end reap end")
        self.assertEqual(status_of(program.read_until("prompt"), "Threads"), "1")
        self.assertEqual(program.finish(), 0)

    @needs_plain_build
    def test_thread_sanitizer_does_not_end_a_child(self):
        tests = Path(__file__).resolve().parents[1]
        library = Path(PRELOAD).parent
        self.complete(["-fsanitize=thread", "-D_GNU_SOURCE", f"-I{tests.parent}", f"-I{tests.parent}/src",
                       *tests.glob("app/subject*.c"),
                       tests / "support/work.c", f"-L{library}", f"-Wl,-rpath,{library}", "-lprof", "-oraced"], "gcc")
        program = self.complete("-R ./raced start=app.conf child start=app.conf end reap first=40", "setarch",
                                errors=r"\Aprof: This forked child is not profiled.*\n\Z")
        self.assertEqual((program.said["child"], files()), (["0"], ["app.folded"]))

    def test_child_dies_of_its_signal(self):
        program = self.launch("start=app.conf child serve end reap")
        child = int(program.read_until("serving"))
        self.let_work(child)
        os.kill(child, signal.SIGTERM)
        self.assertEqual((program.finish(), program.said["child"]), (0, ["-15"]))
        self.assertGreater(times(f"app.{child}.folded")["serve"], 25000)

    def test_edit_reaches_running_workers(self):
        configure("watch = true")
        program = self.launch("start=app.conf repeat=2 child move=/ serve end end reap")
        workers = [int(program.read_until("serving")) for _ in range(2)]
        configure("watch = true, enable = true, interval = 100ms, output = app.%n.folded")
        for worker in workers:
            self.until(lambda: len(files(f"app.*{worker}*.folded")) >= 2)
        configure("watch = true")
        for worker in workers:
            self.until(lambda: not catches(worker))
            self.assertGreater(times(*files(f"app.*{worker}*.folded"))["serve"], 0)

    @needs_plain_build
    def test_forks_while_the_writer_is_busy(self):
        configure("enable = true, watch = true, interval = 1ms, keep = 100000, output = app.%p.%n.folded")
        forks = "repeat=40 child tell_pid=son end end"
        program = self.launch(f"start=app.conf thread churn end thread {forks} end {forks} prompt reap")
        for _ in range(80):  # or the main thread might exit while the other still forks
            program.read_until("son")
        self.assertEqual((program.finish(), program.errors), (0, ""))
        self.assertEqual(program.said["child"], ["0"] * 80)
        self.assertLessEqual(set(program.said["son"]), {name.split(".")[1] for name in files()})

    def test_forks_while_another_thread_allocates(self):
        """A sanitizer's allocator may be locked in such a child, so the parent's profile says that it has none."""
        configure("enable = true, output = app.prof")
        program = self.complete("start=app.conf thread churn end repeat=5 child end reap end")
        self.assertEqual(program.said["child"], ["0"] * 5)
        self.assertEqual(len(files("app*.prof")), 1 if IS_SANITIZED else 6)
        self.assertEqual("Children that were forked" in Path("app.prof").read_text(), IS_SANITIZED)

    def test_forks_while_only_the_writer_allocates(self):
        """It has a point under AddressSanitizer, whose allocator a fork leaves locked."""
        configure("enable = true, interval = 1ms, keep = 100000, output = app.%p.%n.folded")
        program = self.complete("start=app.conf repeat=30 child tell_pid=son end reap end")
        self.assertEqual((set(program.said["child"]), len(program.said["son"])), ({"0"}, 30))
        self.assertLessEqual(set(program.said["son"]), {name.split(".")[1] for name in files()})

    def test_daemon(self):
        configure("enable = true, watch = true, dir = out, output = app.folded")
        program = self.complete("start=app.conf first=40 detach tell_pid=daemon second=40 check_files")
        self.assertEqual(program.said["files"], ["intact"])
        self.assert_holds("out/app.folded", program, "first")
        self.assert_holds(f"out/app.{program.said['daemon'][0]}.folded", program, "second")

    def test_descriptors_are_swept_while_periods_are_written(self):
        for how in "closefrom", "close_range", "loop":
            with self.subTest(how):
                configure(f"enable = true, interval = 1ms, keep = 100000, output = {how}.%n.folded")
                program = self.launch(f"start=app.conf repeat=2000 sweep={how} end")
                self.assertEqual(program.finish(), 0, program.said)
                self.assertNotIn("Can't write", program.errors)
                numbers = sorted(int(name.split(".")[1]) for name in files(f"{how}.*"))
                self.assertEqual(numbers, list(range(1, numbers[-1] + 1)))

    def test_only_the_first_process_writes_to_standard_output(self):
        configure("enable = true, output = -, format = folded")
        program = self.complete("start=app.conf child second=40 become start=app.conf third=40 end end reap first=40")
        stacks = " ".join(stack for stack in program.said if ";" in stack)
        self.assertIn(";first", stacks)
        self.assertNotRegex(stacks, ";second|;third")
        self.assert_holds(files("shared.*.pb.gz"), program, "second", "third")

    @needs_root
    @needs_plain_build
    def test_chroot(self):
        inside = Path("root" + os.getcwd())
        inside.mkdir(parents=True)
        program = self.complete("start=app.conf first=40 confine=root second=40")
        self.assert_holds(str(inside / "app.folded"), program, "first", "second")
        shutil.rmtree("root/" + Path.cwd().parts[1])
        program = self.complete("start=app.conf first=40 confine=root second=40",
                                errors=rf'\Aprof: The profile ends here.*"{os.getcwd()}" does not exist.*\n\Z')
        self.assert_holds("app.folded", program, "first")

    @needs_root
    def test_dropped_privileges(self):
        os.chmod(".", 0o777)
        program = self.launch("start=app.conf first=40 drop_privileges second=40 prompt")
        program.read_until("prompt")
        threads = [path.read_text() for path in Path(f"/proc/{program.pid}/task").glob("*/status")]
        self.assertEqual(len(threads), 4)
        for status in threads:
            self.assertRegex(status, r"(?s)Uid:(\t65534){4}.*CapPrm:\t0+\n")
        os.kill(program.pid, signal.SIGTERM)
        self.assertEqual((program.finish(), os.stat("app.folded").st_uid), (-signal.SIGTERM, 65534))
        self.assert_holds("app.folded", program, "first", "second")

    @needs_root
    def test_folder_out_of_reach(self):
        self.complete("start=app.conf drop_privileges leave=_exit", status=7,
                      errors=f'as user 65534, in the folder "{os.getcwd()}"')


class Preloading(AppCase):
    def setUp(self):
        super().setUp()
        configure("enable = true, output = app.folded")

    def test_unchanged_program(self):
        self.assert_holds("app.folded", self.complete("first=40", UNLINKED, **PRELOADED), "first")

    def test_idle_without_settings(self):
        self.complete("first=5", UNLINKED, LD_PRELOAD=PRELOAD)
        self.assertEqual(files("*"), ["app.conf"])

    def test_mistake_leaves_the_program_running(self):
        configure("enabel = true")
        self.complete("leave=exit", UNLINKED, status=7, errors='app.conf:2: .*"enable"', **PRELOADED)

    def test_program_that_links_the_library(self):
        for linked in SHARED, STATIC:
            with self.subTest(linked):
                program = self.complete("first=40 start state second=40 control third=10", linked, **PRELOADED)
                self.assertEqual((program.said["start"], files()), ([OK], ["app.folded"]))
                self.assertRegex(program.said["state"][0], "^enabled")
                self.assert_holds("app.folded", program, "first", "second")

    def test_scopes_of_a_program_that_links_the_library(self):
        for linked in SHARED, STATIC:
            with self.subTest(linked):
                program = self.complete("scope=scope.folded first=40 end state", linked, errors="already running",
                                        **PRELOADED)
                self.assertEqual((program.said["scope"], files()), ([ERR_RUNNING], ["app.folded"]))
                self.assertEqual(program.said["state"], ["enabled,running"])

    def test_labels_of_a_program_with_the_static_library(self):
        configure("enable = true, output = app.pb.gz")
        program = self.complete("label=/home first=40 end second=40", STATIC, **PRELOADED)
        self.complete("convert app.pb.gz --label route=/home --output home.folded", PROF)
        self.assert_holds("home.folded", program, "first")

    def test_logger_errors_and_results_of_a_program_with_the_static_library(self):
        words = "take_log scope=scope.folded tell_error end control result first=40 end"
        program = self.complete(words, STATIC, **PRELOADED)
        self.assertIn("already running for the app-wide session", program.said["log"][0])
        self.assertIn("already running for the app-wide session", program.said["error"][0])
        self.assertGreater(int(program.said["result"][0]), 20_000_000)

    def test_hooks_of_a_program_with_the_static_library(self):
        configure("enable = true, output = app.folded, mode = count, metric = calls")
        for variables in PRELOADED, {}:
            self.complete("start=app.conf repeat=7 first=1 end", TRACED, **variables)
            self.assertRegex(Path("app.folded").read_text(), r";first 7\n")
            os.remove("app.folded")

    def test_idle_preload_leaves_the_program_in_charge(self):
        for linked in SHARED, STATIC:
            program = self.complete("start=app.conf first=40", linked, LD_PRELOAD=PRELOAD)
            self.assert_holds("app.folded", program, "first")

    @needs_plain_build
    def test_shells(self):
        for shell in "/bin/sh", "/bin/bash":
            with self.subTest(shell):
                script = f'cd /; "{UNLINKED}" first=40 | cat; (exit 3); echo "sub $?"; yes | head -1; trap; exit 7'
                program = self.complete(["-c", script], shell, status=7, **PRELOADED)
                self.assertEqual((program.said["sub"], program.said["y"], program.said["trap"]), (["3"], [""], []))
                self.assertIn("app.folded", files())
                self.assertGreaterEqual(len(files()), 6)
                self.assert_holds(files(), program, "first")
                for name in files():
                    os.remove(name)

    @needs_plain_build
    def test_wrapper_leaves_the_name_to_its_command(self):
        program = self.complete([UNLINKED, "first=40"], "env", **PRELOADED)
        self.assert_holds("app.folded", program, "first")

    @needs_plain_build
    def test_python_keeps_its_keyboard_interrupt(self):
        script = """if True:
            import os, subprocess
            subprocess.run(["true"], check=True)
            if os.fork() == 0:
                os._exit(0)
            os.wait()
            try:
                print("serving", flush=True)
                while True:
                    pass
            except KeyboardInterrupt:
                print("interrupted yes", flush=True)
                raise"""
        program = self.launch(["-c", script], sys.executable, **PRELOADED)
        program.read_until("serving")
        self.let_work(program.pid)
        os.kill(program.pid, signal.SIGINT)
        self.assertEqual((program.finish(), program.said["interrupted"]), (-signal.SIGINT, ["yes"]))
        self.assertEqual(len(files()), 3)
        self.assertGreater(times("app.folded")["PyEval_EvalCode"], 25000)
