"""prof run, and prof doctor with an app's config file."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from harness import (ENVIRONMENT, PRELOAD, PROF, UNLINKED, AppCase, configure, files, needs_plain_build, needs_root,
                     status_of)

# Says each signal that it gets.
LISTENER = """
import os, signal
wanted = {signal.SIGRTMIN, signal.SIGRTMIN + 1, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", os.getpid(), flush=True)
while True:
    print("got", signal.sigwait(wanted), flush=True)
"""


def prof(*words, command=PROF, variables=None, **options):
    return subprocess.run([command, *words], env=ENVIRONMENT | (variables or {}), capture_output=True, text=True,
                          **options)


def executable(name, text):
    Path(name).write_text(text)
    os.chmod(name, 0o755)


@needs_plain_build
class Running(AppCase):
    def test_it_ends_with_the_top_functions_and_the_file(self):
        program = self.complete(["run", "-o", "out.folded", "--", UNLINKED, "first=150", "second=50"], PROF,
                                errors=r"(?s)Top functions by CPU time.*%  first\n.*%  second\n"
                                       rf".*Wrote {os.getcwd()}/out.folded\n\Z")
        self.assert_holds("out.folded", program, "first", "second")

    def test_the_summary_adds_up_children_and_periods_in_any_format(self):
        for flags in [], ["--interval", "30ms", "--keep", "2"]:
            words = "first=60 miss_exec child first=60 end reap".split()
            done = prof("run", "-o", "out.html", *flags, UNLINKED, *words)
            parent, child = (int(us) / 1000 for us in re.findall(r"first (\d+)", done.stdout))
            found = float(re.search(r"([\d.]+) ms .*  first\n", done.stderr)[1])
            self.assertAlmostEqual(found, parent + child, delta=(parent + child) / 3, msg=done.stderr)
            self.assertEqual(len(re.findall("Wrote /", done.stderr)), 2, done.stderr)

    def test_input_output_arguments_and_status_pass_through(self):
        done = prof("run", "sh", "-c", 'cat; echo "$0" "$1"; echo oops >&2; exit 7', "--help", "-o", input="in\n")
        self.assertEqual((done.returncode, done.stdout, done.stderr[:5]), (7, "in\n--help -o\n", "oops\n"))
        self.assertTrue(files("sh.*.pb.gz"))

    def test_the_command_inherits_what_it_would(self):
        def prepare():
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})

        for words in ["grep", "^SigIgn\\|^SigBlk", "/proc/self/status"], ["ls", "/proc/self/fd"]:
            self.assertEqual(prof("run", "--enable", "false", "--", *words, preexec_fn=prepare).stdout,
                             prof(*words[1:], command=words[0], preexec_fn=prepare).stdout)

    def test_a_closed_output_is_seen_while_the_command_runs(self):
        program = self.launch(["run", "sh", "-c", "exec >&-; read line"], PROF)
        program.read_until(None)
        self.assertIsNone(program.process.poll())

    def test_it_dies_of_the_commands_signal(self):
        program = self.launch(["run", "-o", "out.folded", UNLINKED, "first=50", "serve"], PROF)
        program.read_until("serving")
        program.process.terminate()
        self.assertEqual(program.finish(), -signal.SIGTERM)
        self.assert_holds("out.folded", program, "first")
        self.complete(["run", "sh", "-c", "kill -9 $$"], PROF, status=-9, errors="No profile .* signal 9")

    def test_each_signal_arrives_once(self):
        program = self.launch(["run", sys.executable, "-c", LISTENER], PROF)
        program.read_until("ready")
        # Real-time signals queue, so a second one would be seen before the next.
        for send in os.kill, os.killpg, os.kill:
            send(program.pid, signal.SIGRTMIN)
            os.kill(program.pid, signal.SIGRTMIN + 1)
            self.assertEqual([int(program.read_until("got")) - signal.SIGRTMIN for _ in range(2)], [0, 1])

    def test_a_killed_prof_takes_the_command_along(self):
        program = self.launch(["run", UNLINKED, "serve"], PROF)
        program.read_until("serving")
        program.process.kill()
        self.assertEqual(program.finish(), -signal.SIGKILL)

    def test_job_control(self):
        # A group whose parent is in another session would ignore SIGTSTP.
        with subprocess.Popen([PROF, "run", UNLINKED, "serve"], env=ENVIRONMENT, stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL, preexec_fn=os.setpgrp) as job:
            try:
                command = int(job.stdout.readline().split()[1])
                for send in os.killpg, os.kill:
                    send(job.pid, signal.SIGTSTP)
                    self.assertEqual(os.WSTOPSIG(os.waitpid(job.pid, os.WUNTRACED)[1]), signal.SIGTSTP)
                    self.assertEqual(status_of(command, "State"), "T")
                    send(job.pid, signal.SIGCONT)
                    self.until(lambda: status_of(command, "State") != "T")
                    self.until(lambda: int(status_of(job.pid, "SigBlk"), 16) == 0)  # it waits for signals again
            finally:
                job.kill()

    def test_flags_win_over_variables_and_those_over_the_file(self):
        configure("enable = false, output = file.folded, dir = here")
        prof("run", "-c", "app.conf", "true")
        prof("run", "-c", "app.conf", "true", variables={"PROF_OUTPUT": "variable.folded"})
        prof("run", "--output=flag.folded", "true", variables={"PROF_OUTPUT": "no.folded", "PROF_CONFIG": "app.conf"})
        self.assertEqual(files("here/*"), ["here/file.folded", "here/flag.folded", "here/variable.folded"])

    def test_in_a_prefix_that_was_moved(self):
        for prefix in Path("moved"), Path("with space"):
            bin_folder, lib_folder = prefix / os.environ["APP_BINDIR"], prefix / os.environ["APP_LIBDIR"]
            bin_folder.mkdir(parents=True)
            lib_folder.mkdir(parents=True)
            shutil.copy(PROF, bin_folder)
            shutil.copy(PRELOAD, lib_folder)
            Path("link").unlink(missing_ok=True)
            Path("link").symlink_to(bin_folder / "prof")
            done = prof("run", "cat", "/proc/self/maps", command="./link", variables={"LD_LIBRARY_PATH": ""})
            self.assertIn(f"{lib_folder.resolve()}/libprof-preload.so", done.stdout)
            self.assertRegex(done.stderr, r"Wrote .*/cat\.\d+\.pb\.gz")


class Refusals(AppCase):
    def refused(self, status, message, *words):
        done = prof("run", *words)
        self.assertEqual((done.returncode, done.stdout), (status, ""))
        self.assertRegex(done.stderr, message)

    def test_bad_settings_before_the_command_starts(self):
        self.refused(2, '--clock: .*"wall"', "--clock", "wal", "echo")
        self.refused(2, "did you mean '--interval'", "--intervall", "1s", "echo")
        self.refused(2, "Unknown flag", "--credentials", "secret", "echo")
        self.refused(2, "does not exist", "-o", "none/out.prof", "echo")
        self.refused(2, "no file none.conf", "-c", "none.conf", "echo")
        self.refused(2, "Too few arguments", "--")

    def test_commands_that_cannot_run(self):
        Path("data").touch()
        executable("here", "#!/nonexistent\n")
        self.refused(127, "no such command in PATH\n", "no-such-command")
        self.refused(127, r"put \./ before", "here")
        self.refused(127, r"\Aprof: Can't run './here': its interpreter is missing\n\Z", "./here")
        self.refused(126, "Permission denied", "./data")

    @needs_root
    def test_set_user_id_programs_and_their_scripts(self):
        shutil.copy("/bin/true", "strong")
        os.chown("strong", 65534, 65534)
        executable("script", "#!./strong\n")
        for mode, word in (0o4755, "user"), (0o2755, "group"):
            os.chmod("strong", mode)
            self.refused(2, f"strong is set-{word}-id", "./strong")
            self.refused(2, f"its interpreter ./strong is set-{word}-id", "./script")


class Doctor(AppCase):
    def test_it_shows_what_an_app_would_use(self):
        configure("enable = yes, upload = datadog, service = shop")
        socket = f"{os.getcwd()}/unused.socket"
        done = prof("doctor", "--config", "app.conf",
                    variables={"DD_TRACE_AGENT_URL": f"unix://{socket}", "DD_PROFILING_UPLOAD_PERIOD": "30",
                               "DD_ENV": "qa"})
        for line in ("engine +auto +default", "service +shop +app.conf:4", "interval +30s +DD_PROFILING_UPLOAD_PERIOD",
                     f"go to {socket}, without credentials", "env:qa"):
            self.assertRegex(done.stdout, line)

    def test_it_refuses_an_output_that_an_app_would(self):
        here = os.getcwd()
        for text, message in ((f"output = {here}/none/x.folded", "does not exist"), (f"output = {here}", "directory"),
                              (f"dir = {here}/app.conf/x", "Not a directory"), ("output = %z", "unknown pattern"),
                              (f"dir = {here}, output = none/x.folded", "does not exist"),
                              ("output = %p/x.folded, interval = 1s", "pattern in its folder")):
            configure(text)
            done = prof("doctor", "--config", "app.conf")
            self.assertEqual(done.returncode, 2, text)
            self.assertIn(message, done.stderr)

    def test_it_creates_nothing_and_leaves_relative_paths_to_the_program(self):
        for text in f"dir = {os.getcwd()}/new/deep/", "dir = new", "output = none/x.folded":
            configure(text)
            self.assertEqual((prof("doctor", "--config", "app.conf").stderr, os.listdir()), ("", ["app.conf"]))

    def test_variables_alone_are_checked_as_a_file_is(self):
        for variables, message in (({"PROF_UPLOAD": "pyroscope", "PROF_URL": "ftp://x"}, "http://"),
                                   ({"PROF_ENABLE": "1", "PROF_OUTPUT": "%z"}, "unknown pattern")):
            done = prof("doctor", variables=variables)
            self.assertEqual(done.returncode, 2)
            self.assertIn(message, done.stderr)

    def test_it_does_not_give_its_own_name_as_the_service(self):
        configure(f"upload = pyroscope, url = unix://{os.getcwd()}/unused.socket")
        self.assertIn("  service:(the program's name)\n", prof("doctor", "--config", "app.conf").stdout)

    def test_it_refuses_what_an_app_would(self):
        for text, message in ("upload = pyroscope, url = ftp://x", "http://"), ("metric = lock_wait", "lock_wait"):
            configure(text)
            done = prof("doctor", "--config", "app.conf")
            self.assertEqual(done.returncode, 2)
            self.assertIn(message, done.stderr)
