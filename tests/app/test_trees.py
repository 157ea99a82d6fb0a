"""One profile of a tree of processes: prof run --merge, --process, and what prof run says at the end."""

import gzip
import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import PROF, UNLINKED, AppCase, files, needs_plain_build, needs_root, times
from test_run import prof

needs_namespaces = unittest.skipUnless(
    subprocess.run("unshare -Urpfm mount -t tmpfs none /proc", shell=True, capture_output=True).returncode == 0,
    "this machine allows no new namespaces")


def processes(*words):
    """The report's table, as (pid, parent, command)."""
    table = prof("report", "--limit", "all", *words).stdout.partition("Processes by time")[2].split("\n\n")[1]
    return re.findall(r"^ *(\d+) +(\d+) .*?% +(.*)", table, re.MULTILINE)


def hidden(*folders):
    """A command that runs the rest of its words with these folders empty."""
    mounts = "".join(f"mount -t tmpfs none {folder} && " for folder in folders)
    return ["unshare", "-Urm", "sh", "-c", mounts + 'exec "$@"', "sh"]


@needs_plain_build
class Merging(AppCase):
    def setUp(self):
        super().setUp()
        Path("tmp").mkdir()
        self.variables = {"TMPDIR": os.path.abspath("tmp")}

    def run_prof(self, *words, status=0):
        done = prof("run", *words, variables=self.variables)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertEqual(os.listdir("tmp"), [])
        return done

    def assert_adds_up(self, done, path, *functions):
        for function in functions:
            truth = sum(int(us) for us in re.findall(rf"{function} (\d+)", done.stdout))
            self.assertAlmostEqual(times(path)[function], truth, delta=truth / 3, msg=done.stderr)

    def test_one_file_holds_every_process_once(self):
        for flags in [], ["--interval", "30ms"]:
            words = "first=60 miss_exec child first=60 end reap"
            done = self.run_prof("--merge", "-o", "all.folded", *flags, "sh", "-c",
                                 f"{UNLINKED} {words}; {UNLINKED} second=60; exit 3", status=3)
            self.assertEqual(sorted(os.listdir()), ["all.folded", "tmp"])
            self.assert_adds_up(done, "all.folded", "first", "second")
            self.assertRegex(done.stderr, rf"(?s)Top functions.*Wrote {os.getcwd()}/all.folded\n\Z")

    def test_processes_keep_their_parents_and_arguments(self):
        script = f"echo $$; {UNLINKED} first=60; {UNLINKED} second=60; env true 'a b' \"it's\" s3cret"
        done = self.run_prof("--merge", "-o", "all.pb.gz", "sh", "-c", script + "; :")
        shell = done.stdout.split()[0]
        rows = {command: (pid, parent) for pid, parent, command in processes("all.pb.gz")}
        self.assertEqual(rows[f"{UNLINKED} first=60"][1], shell)
        self.assertEqual(rows["true 'a b' 'it'\\''s' s3cret"][1], shell)
        self.assertEqual(os.stat("all.pb.gz").st_mode & 0o777, 0o600)

        prof("convert", "all.pb.gz", "--process", rows[f"{UNLINKED} second=60"][0], "-o", "one.pb.gz",
             umask=0o022)
        self.assertEqual(os.stat("one.pb.gz").st_mode & 0o777, 0o600)
        self.assertEqual(times("one.pb.gz")["first"], 0)
        self.assertAlmostEqual(times("one.pb.gz")["second"], times("all.pb.gz")["second"], delta=50)  # by rounding
        self.assertNotIn(b"s3cret", gzip.decompress(Path("one.pb.gz").read_bytes()))
        self.assertEqual(len(processes("all.pb.gz", "--process", "unlinked", "--process", "true")), 3)
        self.assertRegex(prof("report", "all.pb.gz", "--process", "cc1").stderr, 'no process .*"cc1".*"unlinked"')

    def test_each_process_has_a_track_on_the_timeline(self):
        self.run_prof("--merge", "-o", "all.pftrace", "--format", "perfetto,text", "sh", "-c",
                      f"/bin/true brief; {UNLINKED} first=60; :")
        self.assertEqual(Path("all.pftrace").read_bytes().count(b"lifetime"), 3)
        self.assertRegex(Path(*set(files("all.*")) - {"all.pftrace"}).read_text(), r"Timeline +\d+ events")

    def test_a_long_command_line_shows_its_files(self):
        words = ["true", *["-fsome-flag"] * 9, "-I", ".", "-MD", "x.d", "src/parser.c", "-o", "/tmp/ccAbc.s"]
        self.run_prof("--merge", "-o", "all.pb.gz", *words)
        self.assertEqual(processes("all.pb.gz")[0][2], "true ... src/parser.c")
        self.assertEqual(processes("all.pb.gz", "--full-names")[0][2], " ".join(words))

    def test_what_a_killed_run_left_is_removed_by_the_next(self):
        prof("run", "sh", "-c", "kill -9 $PPID", variables=self.variables)
        os.utime(*Path("tmp").iterdir(), (0, 0))
        self.run_prof("true")

    def test_without_it_no_file_has_arguments_and_it_is_suggested(self):
        done = self.run_prof("--dir", "many", "sh", "-c", "for n in 1 2 3 4; do /bin/true s3cret; done")
        self.assertIn("prof run --merge", done.stderr)
        for path in files("many/*"):
            self.assertNotIn(b"s3cret", gzip.decompress(Path(path).read_bytes()))
        self.assertEqual([command for _, _, command in processes("many")].count("true"), 4)
        self.assertNotIn("--merge", self.run_prof("true").stderr)

    def test_to_standard_output_and_never_to_a_server(self):
        self.assertRegex(self.run_prof("--merge", "-o", "-", "--format", "folded", UNLINKED, "first=40").stdout,
                         r";first(;.*)? \d+\n")
        self.assertIn("uploads nothing", self.run_prof("--merge", "--upload", "datadog", "true", status=2).stderr)

    def test_a_process_that_outlives_the_run_writes_its_own_file(self):
        os.mkfifo("gate")
        program = self.launch(["run", "--merge", "-o", "all.folded", "sh", "-c",
                               f"(read line <gate; exec {UNLINKED} second=40) &"], PROF)
        program.process.wait()
        Path("gate").write_text("\n")
        program.finish()
        self.assertGreater(times(*files("sh.part-*.pb.gz"))["second"], 0)

    def test_a_report_that_is_cut_short_costs_no_other(self):
        cut = r'head -c 100 "$1" >cut; cat cut >>"$1"; printf junk >>"$1"'
        script = f'set -- /proc/$PPID/fd/$(echo $PROF_RECEIPTS | cut -d: -f2); {cut}; {UNLINKED} first=60'
        self.assert_adds_up(self.run_prof("--merge", "-o", "all.folded", "sh", "-c", script), "all.folded", "first")

    def test_time_that_no_process_reported_is_noted(self):
        self.run_prof("--merge", "-o", "all.txt", "sh", "-c", f"env -i {UNLINKED} first=200; :")
        self.assertRegex(Path("all.txt").read_text(), "of CPU time is not in this profile")

    def test_a_failure_to_write_is_told_as_that(self):
        done = self.run_prof("-o", "/dev/full", "true")
        self.assertRegex(done.stderr, r"1 profile could not be written\. .*No space left on device\n\Z")
        done = prof("run", "--merge", "-o", "/dev/full", "true", variables=self.variables)
        self.assertEqual(done.returncode, 2)
        self.assertTrue(os.path.exists(re.search('No space left.* is in "(.*)" instead', done.stderr)[1]))

    @needs_namespaces
    def test_reports_come_out_of_namespaces(self):
        for wrapper in ["unshare", "-Urpf"], hidden("/proc"):
            done = self.run_prof("-o", "out.folded", *wrapper, UNLINKED, "first=60")
            self.assertRegex(done.stderr, r"(?s)%  first\n.*Wrote ")
            self.assertNotIn("No profile", done.stderr)

    @needs_namespaces
    def test_a_process_that_can_report_nothing_is_still_merged_and_named(self):
        command = [*hidden("/proc", os.path.abspath("tmp")), UNLINKED, "first=60"]
        self.assert_adds_up(self.run_prof("--merge", "-o", "all.folded", *command), "all.folded", "first")
        self.assertEqual(sorted(os.listdir()), ["all.folded", "tmp"])

    @needs_root
    def test_another_user_reports_too(self):
        os.chmod(".", 0o755)
        for path in UNLINKED, os.path.join(os.path.dirname(PROF), "..", "libprof-preload.so"):
            shutil.copy(path, ".")
        done = self.run_prof("--merge", "-o", "all.folded", "env", f"LD_PRELOAD={os.getcwd()}/libprof-preload.so",
                             "setpriv", "--reuid", "65534", "./unlinked", "first=60")
        self.assert_adds_up(done, "all.folded", "first")


class Folders(AppCase):
    def test_a_folder_is_its_profiles_each_once(self):
        Path("runs/older").mkdir(parents=True)
        for name, value in ("a.folded", 1), ("older/b.folded", 20), (".hidden.folded", 300), ("notes.txt", 4000):
            Path("runs", name).write_text(f"main {value}\n")
        Path("runs/latest.folded").symlink_to("a.folded")
        prof("convert", "runs/a.folded", "-o", "runs/a.pb.gz")
        self.assertEqual(prof("merge", "runs", "--format", "folded").stdout, "main 21\n")
        self.assertEqual(prof("merge", "runs", "-o", "runs/all.pb.gz").returncode, 0)
        self.assertIn("would be read as an input", prof("merge", "runs", "-o", "runs/all.pb.gz").stderr)
        Path("empty").mkdir()
        self.assertIn("holds no file", prof("merge", "empty", "-o", "all.pb.gz").stderr)
