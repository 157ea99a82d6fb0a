"""Starting and stopping, and following edits."""

import os
import shutil
import stat
import time
from pathlib import Path

from harness import (ERR_INVALID, ERR_IO, ERR_RUNNING, OK, PROF, AppCase, catches, configure, files, status_of, times)

LOOKS = 0.5  # long enough for an edit to have been seen


class Starting(AppCase):
    def test_defaults(self):
        configure("enable = true")
        program = self.complete("start=app.conf retitle state first=60 control state second=10 control")
        self.assertEqual(program.said["state"], ["enabled,running", "enabled,idle"])
        self.assertEqual(program.said["stop"], [OK, OK])
        name = f"shared.{program.pid}.pb.gz"
        self.assertEqual(files("*"), ["app.conf", name])
        self.assert_holds(name, program, "first")
        self.assertEqual(stat.S_IMODE(os.stat(name).st_mode), 0o600)
        heading = "\n".join(self.complete(["report", name], PROF).said[""])
        self.assertRegex(heading, r"(?s)Program +shared,.*Engine +timer")

    def test_disabled_costs_nothing(self):
        configure("enable = false")
        program = self.launch("prompt")
        program.tell("state")
        before = [status_of(program.pid, key) for key in ("Threads", "SigCgt")]
        program.tell("start=app.conf child end reap")
        self.assertEqual([status_of(program.pid, key) for key in ("Threads", "SigCgt")], before)
        self.assertEqual(program.state(), "disabled,idle")
        program.tell("control")
        self.assertEqual((program.finish(), program.said["stop"], files("*")), (0, [OK], ["app.conf"]))

    def test_stop_leaves_no_thread_or_handler(self):
        configure("enable = true, watch = true")
        program = self.launch("start=app.conf prompt")
        program.tell("control")
        self.assertEqual((status_of(program.pid, "Threads"), catches(program.pid)), ("1", False))

    def test_missing_file(self):
        program = self.complete("start=none.conf state", errors="none.conf.* does not exist, so profiling is disabled")
        self.assertEqual((program.said["start"], program.said["state"]), ([OK], ["disabled,idle"]))

    def test_mistakes(self):
        for text, status, error in [
            ("enable = true, clock = wal", ERR_INVALID, r'app\.conf:3: .*clock.*"wall"'),
            ("enable = true, metric = calls", ERR_INVALID, "calls would not be collected"),
            ("enable = true, watch = on, threads = current", ERR_INVALID, r"app\.conf:4: threads=current"),
            ("enable = true, output = nowhere/out.folded", ERR_IO, "nowhere.* does not exist"),
        ]:
            with self.subTest(text):
                configure(text)
                program = self.complete("start=app.conf state", errors=error)
                self.assertEqual((program.said["start"], program.said["state"]), ([status], ["disabled,idle"]))
                self.assertEqual(files("*"), ["app.conf"])

    def test_environment(self):
        configure("enable = true, output = file.folded")
        self.complete("start", PROF_CONFIG="app.conf")
        self.complete("start", PROF_CONFIG="app.conf", PROF_OUTPUT="variable.folded")
        self.complete("start", PROF_ENABLE="1", PROF_OUTPUT="alone.folded")
        self.complete("start=app.conf", PROF_ENABLE="no", PROF_OUTPUT="never.folded")
        self.complete("start", PROF_OUTPUT="never.folded")
        self.assertEqual(files(), ["alone.folded", "file.folded", "variable.folded"])

    def test_defaults_for_scopes(self):
        configure("format = folded, clock = wall, dir = scopes, output = app.txt")
        program = self.complete("start=app.conf scope=one.txt nap=50 end")
        self.assertEqual((program.said["scope"], files("scopes/*")), ([OK], ["scopes/one.txt"]))
        self.assertGreater(times(Path("scopes/one.txt").rename("one.folded"))[""], 45000)

    def test_one_session_at_a_time(self):
        configure("enable = true, output = app.folded")
        program = self.complete("scope=a.folded start=app.conf control state end start=app.conf start=app.conf "
                                "scope=b.folded first=40 end", errors="(?s)(Profiler is already running.*){3}")
        self.assertEqual(program.said["start"], [ERR_RUNNING, OK, ERR_RUNNING])
        self.assertEqual(program.said["state"], ["disabled,running"])
        self.assertEqual((program.said["scope"], files()), ([OK, ERR_RUNNING], ["a.folded", "app.folded"]))
        self.assert_holds("app.folded", program, "first")

    def test_controlled_like_any_session(self):
        configure("enable = true, output = app.folded")
        program = self.launch("start=app.conf first=40 control=flush prompt")
        program.tell("second=40")
        self.assert_holds("app.folded", program, "first")
        program.tell("control=stop third=10")
        self.assertFalse(catches(program.pid))
        program.tell("start=app.conf third=10 control=discard")
        self.assertEqual((program.finish(), program.said["start"], program.errors), (0, [OK, OK], ""))
        self.assert_holds("app.folded", program, "first", "second")

    def test_second_start_replaces_a_named_file(self):
        configure("enable = true, output = app.folded")
        program = self.complete("start=app.conf first=10 control start=app.conf second=40")
        self.assertEqual(files(), ["app.folded"])
        self.assert_holds("app.folded", program, "second")

    def test_min_duration(self):
        configure("enable = true, min_duration = 1h")
        self.complete("start=app.conf first=10")
        self.assertEqual(files("*"), ["app.conf"])

    def test_link_is_not_followed(self):
        configure("enable = true, output = app.folded")
        Path("precious").write_text("kept")
        os.symlink("precious", "app.folded")
        self.complete("start=app.conf")
        self.assertEqual((Path("precious").read_text(), files()), ("kept", ["app.folded"]))

    def test_removed_folder_is_made_again(self):
        configure("enable = true, dir = gone/deep, output = app.folded")
        program = self.launch("start=app.conf prompt")
        program.tell("first=30")
        shutil.rmtree("gone")
        self.assertEqual((program.finish(), program.errors), (0, ""))
        self.assert_holds("gone/deep/app.folded", program, "first")

    def test_nothing_goes_to_the_temporary_folder(self):
        configure("enable = true, dir = gone")
        os.mkdir("tmp")
        program = self.launch("start=app.conf prompt", TMPDIR=os.path.abspath("tmp"))
        program.tell("first=5")
        Path("gone").rmdir()
        Path("gone").touch()
        program.tell("control")
        self.assertEqual((program.said["stop"], os.listdir("tmp")), ([ERR_IO], []))


class Watching(AppCase):
    def watched(self, text, **variables):
        configure("watch = true, " + text)
        program = self.launch("start=app.conf move=/ forget_environment prompt", **variables)
        program.state()
        return program

    def edit(self, program, text, state):
        configure("watch = true, " + text)
        self.until(lambda: program.state() == state)

    def test_on_and_off(self):
        program = self.watched("enable = no", PROF_OUTPUT="app.%p.folded")
        program.tell("third=10")
        self.assertFalse(catches(program.pid))
        written = []
        for function in "first", "second":
            self.edit(program, "enable = yes", "enabled,running")
            program.tell(f"{function}=50")
            self.edit(program, "enable = no", "disabled,idle")
            [new] = set(files()) - set(written)
            written.append(new)
        self.assert_holds(written[0], program, "first")
        self.assert_holds(written[1], program, "second")
        self.assertFalse(catches(program.pid))
        self.assertEqual((program.finish(), program.errors), (0, ""))

    def test_writer_is_not_in_the_profile(self):
        program = self.watched("enable = no")
        self.edit(program, "enable = yes, clock = wall, output = app.txt", "enabled,running")
        program.tell("nap=30 control")
        self.assertRegex(Path("app.txt").read_text(), r"Threads +1\n")

    def test_broken_edits_keep_the_settings(self):
        program = self.watched("enable = yes, output = app.folded")
        program.tell("first=40")
        for text, error in [("enable = maybe", "app.conf:3: "), ("enable = yes, output = no/where", "does not exist")]:
            configure("watch = true, " + text)
            self.until(lambda: error in program.errors)
        time.sleep(LOOKS)
        program.tell("second=40")
        self.assertEqual((program.finish(), program.errors.count("The settings stay as they were")), (0, 2))
        self.assert_holds(files(), program, "first", "second")
        self.assertEqual(files(), ["app.folded"])

    def test_edit_that_cannot_start(self):
        program = self.watched("enable = yes, output = app.folded")
        program.tell("first=40")
        configure("watch = true, enable = yes, output = app.folded, mode = trace")
        self.until(lambda: "-finstrument-functions" in program.errors and program.state() == "enabled,running")
        program.tell("second=40 control")
        self.assert_holds(files(), program, "first", "second")

    def test_changed_setting_begins_another_profile(self):
        program = self.watched("enable = yes, output = app.folded")
        program.tell("first=40")
        configure("watch = true, enable = yes, output = app.folded, hz = 200")
        self.until(lambda: files() and program.state() == "enabled,running")
        program.tell("second=60 control")
        self.assert_holds("app.folded", program, "first")
        self.assert_holds(f"app.{program.pid}.folded", program, "second")

    def test_edit_waits_for_a_scope(self):
        program = self.watched("enable = no")
        program.tell(f"scope={os.getcwd()}/scope.folded prompt end")
        configure("watch = true, enable = yes, output = app.folded")
        time.sleep(LOOKS)
        program.tell("first=40")
        self.assertEqual(program.state(), "disabled,running")
        program.tell("")
        self.until(lambda: program.state() == "enabled,running")
        program.tell("second=40 control")
        self.assert_holds("scope.folded", program, "first")
        self.assert_holds("app.folded", program, "second")

    def test_edit_gets_past_a_scope_that_repeats(self):
        configure("watch = true")
        program = self.launch("start=app.conf repeat=100000 scope=scope.folded nap=20 end end")
        program.read_until("scope")
        configure("watch = true, enable = yes")
        self.until(lambda: program.read_until("scope") == ERR_RUNNING)

    def test_drop_ins_and_replaced_files(self):
        program = self.watched("enable = no")
        os.mkdir("app.conf.d")
        for text, state in [("enable = yes", "enabled,running"), ("enable = off", "disabled,idle")]:
            configure(text, "app.conf.d/50-now.conf")
            self.until(lambda: program.state() == state)
        os.remove("app.conf.d/50-now.conf")
        configure("watch = true, enable = yes", "new.conf")
        os.rename("new.conf", "app.conf")
        self.until(lambda: program.state() == "enabled,running")
        os.remove("app.conf")
        self.until(lambda: program.state() == "disabled,idle")
        self.assertIn("does not exist", program.errors)
        self.edit(program, "enable = yes", "enabled,running")

    def test_edit_ends_the_watch(self):
        program = self.watched("enable = yes")
        configure("watch = false")
        self.until(lambda: status_of(program.pid, "Threads") == "1")
        self.assertEqual((len(files("*.pb.gz")), program.finish()), (1, 0))

    def test_edit_mends_a_failed_start(self):
        program = self.watched("enable = yes, output = no/where")
        self.assertEqual(program.said["start"], [ERR_IO])
        self.edit(program, "enable = yes", "enabled,running")
