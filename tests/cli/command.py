"""The `prof` command, used as a person or a script would.

usage: command.py PROF [TEST...]
"""

import contextlib
import gzip
import os
import pty
import re
import resource
import select
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROF = Path(sys.argv.pop(1)).resolve()
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("PROF_", "NO_COLOR"))}
ENVIRONMENT["TERM"] = "xterm"


class CommandCase(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, ROOT)
        os.chdir(folder.name)
        shutil.copyfile(ROOT / "tests/pprof/samples/libprof-1.pb.gz", "app.pb.gz")
        Path("old.folded").write_text("main;parse 70\nmain;draw 30\n")
        Path("new.folded").write_text("main;parse 170\nmain;draw 10\n")

    def start(self, *arguments, env=None, **streams):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        return subprocess.Popen([PROF, *arguments], env=ENVIRONMENT | (env or {}), **streams)

    def finish(self, *arguments, **options):
        with self.start(*arguments, **options) as process:
            output, errors = process.communicate(timeout=60)
        return process.returncode, (output or b"").decode(errors="replace"), errors.decode()

    def prof(self, *arguments, **options):
        status, output, errors = self.finish(*arguments, **options)
        self.assertEqual((status, errors), (0, ""))
        return output

    def refused(self, message, *arguments, **options):
        status, output, errors = self.finish(*arguments, **options)
        self.assertEqual((status, output), (2, ""))
        self.assertRegex(errors, "^prof: ")
        self.assertIn(message, errors)

    def total(self, *arguments):
        lines = self.prof(*arguments, "--format", "folded").splitlines()
        return sum(int(line.rsplit(" ", 1)[1]) for line in lines)

    def commands(self):
        return re.findall(r"^  (\w+)  ", self.prof("--help"), re.M)


class Use(CommandCase):
    def test_version(self):
        self.assertRegex(self.prof("--version"), r"^prof \d+\.\d+\.\d+\n$")

    def test_hide_charges_the_caller(self):
        Path("a.folded").write_text("main;load;xmalloc 5\nmain;load 1\nmain;xrealloc;log 3\nxmalloc 2\n")

        def hiding(*patterns):
            flags = [f"--hide={pattern}" for pattern in patterns]
            return sorted(self.prof("convert", "a.folded", "--format", "folded", *flags).splitlines())
        self.assertEqual(hiding("x*alloc"), ["[unknown] 2", "main;load 6", "main;log 3"])
        self.assertEqual(hiding("log", "load"), ["main 1", "main;xmalloc 5", "main;xrealloc 3", "xmalloc 2"])
        self.assertEqual(self.total("merge", "a.folded", "a.folded", "--hide", "*"), 22)
        self.assertIn("Hidden, and charged to their callers: load.", self.prof("report", "a.folded", "--hide", "load"))
        self.refused('did you mean "xmalloc"', "report", "a.folded", "--hide", "xmaloc")
        self.refused('no function that matches "z*"', "report", "a.folded", "--hide", "z*")

    def test_hide_in_a_diff_needs_the_function_on_one_side(self):
        Path("new.folded").write_text("main;parse;helper 170\nmain;draw 10\n")
        status, output, errors = self.finish("diff", "old.folded", "new.folded", "--hide", "helper")
        self.assertEqual(status, 0)
        self.assertRegex(output, r"\+100 .* parse")
        self.assertRegex(errors, r"^prof: old.folded: --hide: .*\n$")

    def test_diff_refuses_bad_flags_before_it_writes(self):
        diff = ("diff", "old.folded", "new.folded")
        self.refused("--metric calls", *diff, "--sort", "calls")
        self.refused("--limit is a whole number", *diff, "--limit", "x", "-o", "a.html", "-f", "html,text")
        self.assertFalse(Path("a.html").exists())

    def test_merge_leaves_no_file_out_in_silence(self):
        Path("empty.folded").touch()
        self.refused("empty.folded is empty", "merge", "empty.folded", "app.pb.gz", "--format", "folded")
        Path("zero.folded").write_text("main 0\n")
        self.assertEqual(self.total("merge", "zero.folded", "app.pb.gz"), self.total("convert", "app.pb.gz"))
        status, _, errors = self.finish("merge", "old.folded", "app.pb.gz", "--format", "folded")
        self.assertEqual(status, 0)
        self.assertIn("app.pb.gz lacks the metric weight", errors)

    def test_a_folder_names_what_it_passes_over(self):
        os.mkdir("runs")
        self.prof("convert", "old.folded", "-o", "runs/a.pb.gz", "--format", "pprof,text,folded")
        os.symlink("a.pb.gz", "runs/latest.pb.gz")
        self.assertEqual(self.total("merge", "runs"), 100)
        Path("runs/idle1.folded").touch()
        Path("runs/idle2.folded").touch()
        os.symlink("../new.folded", "runs/far.folded")
        shutil.copy("app.pb.gz", "runs/cpu.prof")
        status, output, errors = self.finish("merge", "runs", "--format", "folded")
        self.assertEqual((status, output), (0, Path("old.folded").read_text()))
        self.assertRegex(errors, r"\Aprof: Passed over runs/idle1.folded, and 1 more like it: it is empty.*\n"
                                 r".* runs/far.folded: it is a link.*\n.* runs/cpu.prof: it lacks the extension.*\n\Z")

    def test_a_sum_that_is_merged_with_its_parts_is_pointed_out(self):
        shutil.copy(ROOT / "tests/pprof/samples/go-heap.pb.gz", "heap.pb.gz")
        self.prof("merge", "app.pb.gz", "heap.pb.gz", "-o", "all.pb.gz", "--metric", "alloc_bytes")
        for names in ("all.pb.gz", "app.pb.gz", "heap.pb.gz"), ("app.pb.gz", "heap.pb.gz", "all.pb.gz"):
            status, _, errors = self.finish("merge", *names, "-o", "twice.pb.gz", "--metric", "alloc_bytes")
            self.assertEqual(status, 0)
            self.assertRegex(errors, r"\Aprof: \S+ starts at the same instant .* counted twice\n\Z")
        for state in "running", "waiting":
            self.prof("convert", "app.pb.gz", f"--{state}", "-o", f"{state}.pb.gz")
        self.prof("merge", "running.pb.gz", "waiting.pb.gz", "-o", "again.pb.gz")

    def test_an_error_says_when_the_flags_may_have_removed_the_function(self):
        self.refused("In the selected part", "report", "old.folded", "--focus", "draw", "--callers", "parse")

    def test_each_command_has_help_with_examples(self):
        self.assertLessEqual({"report", "convert", "merge", "diff", "doctor"}, set(self.commands()))
        for command in self.commands():
            text = self.prof(command, "--help")
            self.assertRegex(text, rf"(?s)^usage: prof {command} .*\nExamples:\n.*prof {command}")
            self.assertEqual(self.prof("help", command), text)

    def test_the_manuals_name_every_command_and_flag(self):
        for manual in "cli/prof.1", "docs/command.md":
            text = (ROOT / manual).read_text().replace("\\-", "-")
            for command in self.commands():
                flags = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", self.prof(command, "--help"), re.M)
                self.assertEqual([word for word in [f"prof {command}", *flags] if word not in text], [], manual)

    def test_mistakes_are_named(self):
        for message, *arguments in [
            ("A command is needed",),
            ("did you mean 'report'?", "reprot", "app.pb.gz"),
            ("did you mean '--version'?", "--verison"),
            ("`prof report app.pb.gz`", "app.pb.gz"),
            ("did you mean '--limit'?", "report", "app.pb.gz", "--limt=3"),
            ("did you mean '--output'?", "convert", "app.pb.gz", "-output", "x"),
            ("Too few arguments\nusage: prof diff OLD NEW", "diff", "app.pb.gz"),
            ("Unexpected argument 'b'", "report", "app.pb.gz", "b"),
            ("--sort needs a value", "report", "app.pb.gz", "--sort"),
            ("--output needs a value", "convert", "app.pb.gz", "--output", "--force"),
            ("--waiting takes no value", "report", "app.pb.gz", "--waiting=yes"),
            ("exclude each other", "report", "app.pb.gz", "--waiting", "--running"),
            ("not '-1'", "report", "app.pb.gz", "--limit", "-1"),
            ("not 'often'", "report", "app.pb.gz", "--color", "often"),
            ("total", "report", "app.pb.gz", "--sort", "totl"),
            ("alloc_bytes", "report", "app.pb.gz", "--metric", "aloc_bytes"),
            ("render", "report", "app.pb.gz", "--focus", "rendre"),
            ("json.c:parse", "report", "app.pb.gz", "--callers", "parse"),
            ("worker", "report", "app.pb.gz", "--thread", "nobody"),
            ("Say what to write", "convert", "app.pb.gz"),
            ("folded", "convert", "app.pb.gz", "--format", "foldd"),
            ("text or html, not as pprof", "diff", "app.pb.gz", "app.pb.gz", "-o", "diff.pb.gz"),
        ]:
            with self.subTest(arguments):
                self.refused(message, *arguments)

    def test_flags_end_at_two_dashes(self):
        os.rename("old.folded", "--help")
        self.assertIn("parse", self.prof("report", "-n5", "--", "--help"))


class Input(CommandCase):
    def test_files_are_known_by_content(self):
        os.rename("app.pb.gz", "app.folded")
        Path("bare.txt").write_bytes(gzip.decompress(Path("app.folded").read_bytes()))
        with open("app.folded", "rb") as file:
            self.assertEqual(self.prof("report", "-", stdin=file), self.prof("report", "bare.txt"))

    def test_bad_files_are_named(self):
        Path("cut.pb.gz").write_bytes(Path("app.pb.gz").read_bytes()[:1000])
        Path("bad.folded").write_text("main 1\nmain;no number\n")
        with open("huge", "wb") as file:
            file.truncate(3 << 30)
        for name, message in [("cut.pb.gz", "cut.pb.gz: byte 1000"), ("bad.folded", "bad.folded:2"),
                              ("missing", "missing: No such file"), ("/proc/self/ns", "holds no file"),
                              ("huge", "huge: it is larger than the limit"), ("a\033[2Jb", "a?[2Jb")]:
            with self.subTest(name):
                self.refused(message, "report", name)

    def test_formats_that_cannot_be_read_back_name_the_setting(self):
        for name in "text", "pstats":
            self.prof("convert", "app.pb.gz", "--format", name, "--output", "copy")
            self.refused(f"format={name},pprof", "report", "copy")

    def test_standard_input_is_read_once(self):
        with open("old.folded") as file:
            self.refused("only once", "diff", "-", "-", stdin=file)

    def test_a_gzip_bomb_is_refused(self):
        Path("bomb.gz").write_bytes(gzip.compress(bytes(8 << 20)) * 1000 + b"\xff" * 4)
        self.refused("more than the limit of 512 MiB", "report", "bomb.gz")


class Results(CommandCase):
    def test_sort_and_limit(self):
        def first(*flags):
            return re.search("main|parse|draw", self.prof("report", "old.folded", *flags))[0]
        self.assertEqual([first(), first("--sort", "total"), first("--sort=name")], ["parse", "main", "draw"])
        few, every = (self.prof("report", "app.pb.gz", "--limit", limit) for limit in ("2", "all"))
        self.assertLess(len(few), len(every))

    def test_callers_and_callees(self):
        text = self.prof("report", "old.folded", "--callers", "parse")
        self.assertIn("main", text)
        self.assertNotIn("draw", text)
        self.assertIn("draw", self.prof("report", "old.folded", "--callees", "main"))

    def test_selections_agree_with_the_stored_dump(self):
        dump = (ROOT / "tests/pprof/samples/libprof-1.dump").read_text(encoding="utf-8")
        samples = re.findall(r"^sample \d+ \d+ (\d+) (.*)", dump, re.M)
        for pattern, *flags in [
            ("",),
            ("{worker}", "--thread", "worker"),
            ("\t4102 {", "--thread", "4102"),
            ("} waiting", "--waiting"),
            ("^(?!.*} waiting)", "--running"),
            ("\trender {", "--focus", "render"),
            ("{route=", "--label", "route"),
            (r"{route=/search\?q=a&b} {tenant=acme}", "--label", "tenant=acme", "--label=route=/search?q=a&b"),
        ]:
            with self.subTest(flags):
                expected = sum(int(calls) for calls, rest in samples if re.search(pattern, rest))
                self.assertGreater(expected, 0)
                self.assertEqual(self.total("convert", "app.pb.gz", "--metric", "calls", *flags), expected)

    def test_converting_to_pprof_changes_nothing(self):
        self.prof("convert", "app.pb.gz", "--output", "copy.pprof")
        self.assertEqual(self.prof("report", "copy.pprof"), self.prof("report", "app.pb.gz"))

    def test_several_formats_at_once(self):
        self.prof("convert", "old.folded", "--output", "out.txt", "--format", "text,html")
        self.assertEqual(Path("out.txt").read_text(), self.prof("report", "old.folded"))
        self.assertIn("<!doctype html", Path("out.html").read_text(encoding="utf-8").lower())

    def test_merge_adds_up(self):
        merged = self.prof("merge", "old.folded", "new.folded", "old.folded", "--format", "folded")
        self.assertCountEqual(merged.splitlines(), ["main;parse 310", "main;draw 70"])

    def test_clocks_do_not_mix(self):
        cpu = ROOT / "tests/pprof/samples/go-cpu.pb.gz"
        self.refused("go-cpu.pb.gz: One profile holds CPU time", "merge", "app.pb.gz", cpu, "-o", "sum.pb.gz")
        self.assertFalse(Path("sum.pb.gz").exists())
        self.refused("CPU time", "diff", "app.pb.gz", cpu)

    def test_diff_does_not_take_one_sample_against_six_for_a_change(self):
        Path("old.folded").write_text("main;parse 700\nmain;malloc 1\n")
        Path("new.folded").write_text("main;parse 690\nmain;malloc 6\n")
        text = self.prof("diff", "old.folded", "new.folded")
        self.assertIn("\nNo clear change\n", text)
        self.assertNotIn("malloc", text)

    def test_diff_finds_a_change_that_is_spread_over_many_callees(self):
        for name, count in ("old", 10), ("new", 21):
            Path(f"{name}.folded").write_text("".join(f"main;parse;f{i} {count + i % 2}\n" for i in range(50)))
        self.assertRegex(self.prof("diff", "old.folded", "new.folded"), r"(?s)More, by total.*\+550 .*parse")

    def test_diff_shows_under_which_caller_a_function_changed(self):
        Path("old.folded").write_text("main;parse;copy;move 100\nmain;draw;copy 100\n")
        Path("new.folded").write_text("main;parse;copy;move 400\nmain;draw;copy 103\n")
        diff = ("diff", "old.folded", "new.folded", "--callers")
        text = self.prof(*diff, "copy")
        self.assertRegex(text, r"(?s)\+303 .*copy.*Its callers.*\+300 .*parse.*Its callees.*\+300 .*move")
        self.assertNotIn("draw", text)
        self.assertRegex(self.prof(*diff, "copy", "--all"), r"\+3 .*draw")
        self.refused("copy", *diff, "cpy")
        self.refused("--callers is for text", *diff, "copy", "-o", "a.html")

    def test_diff_informs_and_succeeds(self):
        Path("new.folded").write_text("main;parse 170\nmain;draw 20\n")
        text = self.prof("diff", "old.folded", "new.folded")
        self.assertRegex(text, r"\+100 .*parse")
        self.assertNotIn("draw", text)
        self.assertIn("Noise can explain 1 other difference, which --all shows", text)
        self.assertRegex(self.prof("diff", "old.folded", "new.folded", "--all"), r"-10 .* to \+\S+ +no .*draw")
        self.prof("diff", "old.folded", "new.folded", "--output", "diff.html")
        self.assertIn('"parse"', Path("diff.html").read_text(encoding="utf-8"))


class Output(CommandCase):
    def test_an_input_is_not_overwritten(self):
        before = Path("old.folded").read_text()
        os.symlink("old.folded", "link")
        os.link("old.folded", "twin")
        for name in "old.folded", "./old.folded", "link", "twin":
            self.refused("would overwrite old.folded", "merge", "new.folded", "old.folded", "-o", name)
        self.refused("would overwrite", "convert", "old.folded", "-o", "old.txt", "--format", "text,folded")
        self.refused("would overwrite", "diff", "old.folded", "new.folded", "-f", "text", "-o", "old.folded")
        with open("old.folded") as file:
            self.refused("would overwrite", "convert", "-", "-o", "old.folded", stdin=file)
        self.assertEqual(Path("old.folded").read_text(), before)
        self.prof("merge", "old.folded", "new.folded", "-o", "old.folded", "--force")
        self.assertEqual(self.total("convert", "old.folded"), 280)

    def test_the_folder_is_checked_before_any_work(self):
        self.refused("nowhere", "convert", "missing", "--output", "nowhere/out.html")

    def test_a_closed_pipe_is_no_failure(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.prof("report", "app.pb.gz", stdout=writer)
        self.prof("convert", "app.pb.gz", "-f", "pprof", stdout=writer)
        os.close(writer)

    def test_a_full_disk_is_a_failure(self):
        with open("/dev/full", "w") as full:
            for arguments in ["report", "app.pb.gz"], ["--help"], ["--version"], ["doctor"]:
                self.refused("No space left", *arguments, stdout=full)

    def test_a_failed_write_keeps_the_old_file(self):
        Path("out.txt").write_text("old")
        before = sorted(os.listdir())
        self.refused("out.txt", "convert", "app.pb.gz", "-o", "out.txt",
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
        self.assertEqual((Path("out.txt").read_text(), sorted(os.listdir())), ("old", before))


class Terminal(CommandCase):
    def setUp(self):
        super().setUp()
        self.screen, self.terminal = pty.openpty()
        self.addCleanup(os.close, self.screen)

    def read_until(self, ending):
        shown = b""
        with contextlib.suppress(OSError):
            while not shown.endswith(ending) and select.select([self.screen], [], [], 30)[0]:
                shown += os.read(self.screen, 65536)
        return shown.decode()

    def shown(self, *arguments, **options):
        self.prof(*arguments, stdout=self.terminal, **options)
        os.write(self.terminal, b"the end")
        return self.read_until(b"the end")

    def test_colour_is_for_terminals(self):
        self.assertIn("\033[", self.shown("report", "old.folded"))
        self.assertIn("\033[", self.shown("diff", "old.folded", "new.folded", env={"NO_COLOR": ""}))
        self.assertNotIn("\033", self.shown("report", "old.folded", env={"NO_COLOR": "1"}))
        self.assertNotIn("\033", self.shown("report", "old.folded", env={"TERM": "dumb"}))
        self.assertNotIn("\033", self.shown("report", "old.folded", "--colour=never"))
        self.assertNotIn("\033", self.prof("report", "old.folded"))
        self.assertIn("\033[", self.prof("report", "old.folded", "--color=always"))
        self.shown("diff", "old.folded", "new.folded", "-o", "diff.txt")
        self.assertNotIn("\033", Path("diff.txt").read_text())

    def test_binary_formats_stay_off_terminals(self):
        self.refused("is binary", "convert", "old.folded", "--format", "pprof", stdout=self.terminal)

    def test_slow_work_shows_progress_only_on_a_terminal(self):
        with self.start("report", "-", stdin=subprocess.PIPE) as quiet, \
                self.start("report", "-", stdin=subprocess.PIPE, stderr=self.terminal) as shown:
            self.assertIn("prof: reading standard input (1 s)", self.read_until(b" s)"))
            self.assertIn(b"main", shown.communicate(b"main 1\n")[0])
            self.assertTrue(self.read_until(b"\r\033[K").endswith("\r\033[K"))
            self.assertEqual(quiet.communicate(b"main 1\n")[1], b"")


class Doctor(CommandCase):
    def test_each_engine_has_a_verdict_that_the_exit_status_follows(self):
        verdicts = dict(re.findall(r"^  (\w+) +(works$|unavailable: .+)", self.prof("doctor"), re.M))
        self.assertEqual(list(verdicts), ["perf", "timer", "itimer"])
        for engine, verdict in verdicts.items():
            self.assertEqual(self.finish("doctor", env={"PROF_ENGINE": engine})[0], 0 if verdict == "works" else 1)

    def test_an_engine_that_fails_gets_its_cure(self):
        status, output, _ = self.finish("doctor", env={"PROF_ENGINE": "timer"},
                                        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_SIGPENDING, (0, 0)))
        self.assertEqual(status, 1)
        self.assertRegex(output, r"timer +unavailable: .*ulimit -i")

    def test_settings_show_their_origins(self):
        Path("app.conf").write_text("[prof]\nenable = yes\nclock = wall\nhz = 50\nurl = http://me:secret@localhost/\n")
        os.mkdir("app.conf.d")
        Path("app.conf.d/local.conf").write_text("[prof]\nhz = 99\n")
        text = self.prof("doctor", "--config", "app.conf", env={"PROF_CLOCK": "cpu"})
        for row in [r"enable +true +\S*app.conf:2", r"hz +99 +\S*local.conf:2", "clock +cpu +PROF_CLOCK",
                    "mode +auto +default", "profiling is on"]:
            self.assertRegex(text, row)
        self.assertNotIn("secret", text)
        self.assertIn("profiling is on", self.prof("doctor", env={"PROF_CONFIG": "app.conf"}))

    def test_bad_settings_are_refused(self):
        Path("app.conf").write_text("[prof]\nclok = wall\n")
        self.refused("app.conf:2", "doctor", "--config", "app.conf")
        self.refused("no file missing.conf", "doctor", "--config", "missing.conf")
        self.refused("PROF_HZ", "doctor", env={"PROF_HZ": "fast"})


if __name__ == "__main__":
    unittest.main()
