"""prof attach, and prof run on a static program: sampling from outside."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import ENVIRONMENT, PROF, AppCase, files, needs_root, status_of, times
from test_run import executable, prof
from test_trees import needs_namespaces, processes

BUILT = tempfile.TemporaryDirectory()
DYNAMIC, FIXED, FIXED_PIE = (f"{BUILT.name}/{name}" for name in ("dynamic", "fixed", "a-position-independent-one"))
NOBODY = ["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"]


def build(output, *flags):
    subprocess.run(["cc", "-O1", "-g", "-D_GNU_SOURCE", "-pthread", Path(__file__).with_name("outside.c"), "-o", output,
                    *flags], check=True)


def setUpModule():
    unittest.addModuleCleanup(BUILT.cleanup)
    os.chmod(BUILT.name, 0o755)
    build(DYNAMIC)
    build(FIXED, "-DSTATIC", "-static")
    build(FIXED_PIE, "-DSTATIC", "-static-pie")
    for name in "one", "two":
        build(f"{BUILT.name}/{name}.so", f"-DPLUGIN={name}", "-shared", "-fPIC")


def has_perf_events():
    source = """#include <linux/perf_event.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(void) {
            struct perf_event_attr event = {PERF_TYPE_SOFTWARE, sizeof event, .exclude_kernel = 1};
            return syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) < 0;
        }"""
    subprocess.run(["cc", "-xc", "-", "-o", f"{BUILT.name}/probe"], input=source, text=True, check=True)
    return subprocess.run(f"{BUILT.name}/probe").returncode == 0


needs_perf_events = unittest.skipUnless(has_perf_events(), "this machine refuses perf events")


class OutsideCase(AppCase):
    def start(self, *command):
        program = self.launch(command[1:], command[0])
        program.read_until("ready")
        return program

    def tell(self, program, *orders):
        for order in orders:
            print(order, file=program.process.stdin, flush=True)
            program.read_until("ready")

    def attach(self, pid, *flags, command=(PROF,)):
        profiler = subprocess.Popen([*command, "attach", str(pid), "-o", "out.pb.gz", *flags], env=ENVIRONMENT,
                                    stderr=subprocess.PIPE, text=True)
        self.addCleanup(profiler.communicate)
        self.addCleanup(profiler.kill)
        self.assertIn("Sampling", profiler.stderr.readline())
        return profiler

    def finish(self, profiler, number=signal.SIGINT):
        profiler.send_signal(number)
        self.assertEqual(profiler.wait(), 0)
        return prof("convert", "out.pb.gz", "--format", "folded").stdout

    def assert_whole(self, program, function, *callers):
        """The time is that which the program measured, in stacks that hold these callers."""
        truth = sum(map(int, program.said[function]))
        stacks = prof("convert", "out.pb.gz", "--format", "folded").stdout
        found = sum(int(line.rpartition(" ")[2]) for line in stacks.splitlines()
                    if {function, *callers} <= set(re.split("[; ]", line)) and
                    ("[truncated]" in callers or "[truncated]" not in line))
        self.assertGreater(truth, 0)
        self.assertAlmostEqual(found, truth, delta=truth / 3, msg=stacks)


@needs_perf_events
class Attaching(OutsideCase):
    def test_threads_and_children_that_start_later(self):
        for path in DYNAMIC, FIXED, FIXED_PIE:
            program = self.start(path)
            self.tell(program, "deep 20")
            profiler = self.attach(program.pid)
            self.tell(program, "main 60", "thread 60", "child 60")
            self.assertNotIn("in_depth", self.finish(profiler))
            self.assert_whole(program, "in_main", "main", "serve")
            self.assert_whole(program, "in_thread", "named_thread")
            self.assert_whole(program, "in_child", "main")
            self.assertIn("in_thread", prof("report", "out.pb.gz", "--thread", "worker").stdout)
            self.assertIn((str(program.pid), os.path.basename(path)), [row[1:] for row in processes("out.pb.gz")])
            self.assertEqual((status_of(program.pid, "Threads"), status_of(program.pid, "TracerPid")), ("1", "0"))
            self.assertEqual(program.finish(), 0)

    def test_brief_threads_take_no_samples_from_their_parent(self):
        program = self.start(FIXED)
        profiler = self.attach(program.pid)
        self.tell(program, "between 600")
        self.finish(profiler)
        self.assert_whole(program, "in_turn", "main")

    def test_callers_without_unwind_data_up_to_one_that_never_returns(self):
        build("bare", "-DSTATIC", "-static", "-g0", "-fno-asynchronous-unwind-tables")
        program = self.start("./bare")
        profiler = self.attach(program.pid)
        self.tell(program, "main 60")
        self.assertRegex(self.finish(profiler), r";serve;(obey;)?in_main \d+")
        self.assertIn("in_main", prof("report", "out.pb.gz", "--label", "stack_walk=inferred").stdout)

    def test_it_ends_with_the_duration_or_the_process(self):
        program = self.start(FIXED)
        self.assertEqual(prof("attach", str(program.pid), "--duration", "50ms").returncode, 0)
        self.assertEqual(files("*.pb.gz"), [f"fixed.{program.pid}.pb.gz"])
        profiler = self.attach(program.pid, "--children", "false", "--format", "pprof,html,perfetto")
        self.tell(program, "child 40", "main 60")
        program.process.stdin.close()
        self.assertEqual(profiler.wait(), 0)
        self.assert_whole(program, "in_main", "main")
        self.assertLess(times("out.pb.gz")[""], 1.3 * int(program.said["in_main"][0]))
        self.assertRegex(prof("report", "out.pb.gz").stdout, r"Timeline +\d\d+ events")
        self.assertEqual(len(files("out.*")), 3)

    def test_an_empty_profile_is_given_its_cause(self):
        attach = "attach", str(self.start(FIXED).pid), "--duration", "1ms"
        self.assertIn('The focus "nowhere" was never seen', prof(*attach, "--focus", "nowhere").stderr)

    def test_the_rate_has_the_limit_that_it_has_inside_a_process(self):
        prof("attach", str(self.start(FIXED).pid), "--duration", "1ms", "--hz", "100000", "-o", "out.txt")
        self.assertIn("hz=100000 was cut to 20000.", Path("out.txt").read_text())

    def test_earlier_children_are_named_as_left_out(self):
        shell = self.start("sh", "-c", f"{FIXED}; :")
        self.assertRegex(prof("attach", str(shell.pid), "--duration", "1ms").stderr, r"already are not sampled: \d+\n")

    @needs_root
    def test_it_says_when_the_kernel_takes_the_events_away(self):
        os.chmod(".", 0o755)
        os.chown(shutil.copy(FIXED, "strong"), 65534, 65534)
        os.chmod("strong", 0o4755)
        program = self.start(FIXED)
        profiler = self.attach(program.pid)
        self.tell(program, "main 60", "exec ./strong")
        if "\t65534" not in re.search("Uid:.*", Path(f"/proc/{program.pid}/status").read_text())[0]:
            self.skipTest("set-user-id has no effect here")
        self.assertEqual(profiler.wait(), 0)
        self.assertIn("executed a program that is set-user-id", prof("report", "out.pb.gz").stdout)

    def test_libraries_that_come_and_go_and_a_new_program(self):
        program = self.start(DYNAMIC)
        profiler = self.attach(program.pid)
        self.tell(program, f"load {BUILT.name}/one.so", "call one", f"load {BUILT.name}/two.so", "call two",
                  f"exec {FIXED}", "main 60")
        self.finish(profiler, signal.SIGTERM)
        for function in "one", "two", "in_main":
            self.assert_whole(program, function, "main")
        self.assertCountEqual([row[2] for row in processes("out.pb.gz")], ["dynamic", "fixed"])

    def test_files_that_were_replaced_never_give_wrong_names(self):
        shutil.copy(DYNAMIC, "program")
        shutil.copy(f"{BUILT.name}/one.so", "plugin.so")
        program = self.start("./program")
        self.tell(program, "load ./plugin.so")
        for old, new in ("program", FIXED), ("plugin.so", f"{BUILT.name}/two.so"):
            os.unlink(old)
            shutil.copy(new, old)
        profiler = self.attach(program.pid)
        self.tell(program, "main 60", "call one")
        self.assertNotIn("two", self.finish(profiler))
        self.assert_whole(program, "in_main", "main")
        self.assertRegex(prof("report", "out.pb.gz").stdout, r"\(one\)|plugin.so was deleted or replaced")

    def test_a_process_whose_first_thread_has_ended(self):
        program = self.start(DYNAMIC)
        self.tell(program, "leave 0")
        self.until(lambda: status_of(program.pid, "State") == "Z")
        profiler = self.attach(max(map(int, os.listdir(f"/proc/{program.pid}/task")), key=program.pid.__ne__))
        self.tell(program, "main 60")
        self.finish(profiler)
        self.assert_whole(program, "in_main", "serve")

    def test_what_could_not_be_seen_is_said(self):
        program = self.start(FIXED)
        profiler = self.attach(program.pid, "--hz", "5000")
        self.tell(program, "deep 40")
        profiler.send_signal(signal.SIGSTOP)
        self.tell(program, "main 300", "threads 50")
        profiler.send_signal(signal.SIGCONT)
        self.finish(profiler)
        report = prof("report", "out.pb.gz").stdout
        self.assertRegex(report, r"\[unsampled\] holds .* some were lost")
        self.assertRegex(report, r"\[truncated\] holds .* innermost \d+ KiB")
        self.assertGreater(times("out.pb.gz")[""], 340_000)

    def test_memory_is_bounded_and_totals_stay_right(self):
        program = self.start(FIXED)
        profiler = self.attach(program.pid, "--max-memory", "4KiB", "--timeline", "true", "--timeline-memory", "64KiB",
                               "--hz", "10000")
        self.tell(program, *["thread 15"] * 30)
        self.finish(profiler)
        truth = sum(map(int, program.said["in_thread"]))
        found = times("out.pb.gz")
        self.assertGreater(found["[overflow]"], 0)
        self.assertAlmostEqual(found[""], truth, delta=truth / 3)
        events = re.search(r"Timeline +([\d,]+) events", prof("report", "out.pb.gz").stdout)[1]
        self.assertLessEqual(int(events.replace(",", "")), 4097)

    @needs_namespaces
    def test_in_another_mount_namespace(self):
        Path("private").mkdir()
        shutil.copy(FIXED, "private/program")
        program = self.start("unshare", "-Urm", "sh", "-c",
                             f"mount -t tmpfs none private && cp {DYNAMIC} private/program && "
                             f"cp {BUILT.name}/one.so private && exec private/program")
        profiler = self.attach(program.pid)
        self.tell(program, "main 60", "load private/one.so", "call one")
        self.finish(profiler)
        self.assert_whole(program, "in_main", "main")
        self.assert_whole(program, "one", "main")

    @needs_root
    def test_permissions(self):
        os.chmod(".", 0o777)
        as_nobody = [*NOBODY, shutil.copy(PROF, "./prof")]
        roots, own = self.start(FIXED), self.start(*NOBODY, FIXED)
        self.assertRegex(prof(*as_nobody[1:], "attach", str(roots.pid), command=as_nobody[0]).stderr,
                         "belongs to user 0, and you are user 65534; run prof as that user")
        self.tell(own, "hide 0")
        self.assertRegex(prof(*as_nobody[1:], "attach", str(own.pid), command=as_nobody[0]).stderr,
                         "not dumpable; run prof as root")
        profiler = self.attach(own.pid)
        self.tell(own, "main 60")
        self.finish(profiler)
        self.assert_whole(own, "in_main", "main")


class Refusals(OutsideCase):
    def test_bad_use_is_named(self):
        pid = str(self.start(FIXED).pid)
        for message, *words in (("not a process id", "12x"), ("no process 2000000000", "2000000000"),
                                ("--duration", pid, "--duration", "5"), ("clock=wall", pid, "--clock", "wall"),
                                ("collect=heap", pid, "--collect", "heap"), ("interval=1s", pid, "--interval", "1s"),
                                ("does not exist", pid, "-o", "none/out.html"), ("--symbols", pid, "--symbols", "no")):
            done = prof("attach", *words)
            self.assertEqual(done.returncode, 2)
            self.assertIn(message, done.stderr)
        self.assertEqual(os.listdir(), [])

    def test_a_seccomp_filter_is_named_and_the_command_never_starts(self):
        source = """#include <errno.h>
            #include <linux/filter.h>
            #include <linux/seccomp.h>
            #include <sys/prctl.h>
            #include <sys/syscall.h>
            #include <unistd.h>
            int main(int count, char **words) {
                struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                             BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 0, 1),
                                             BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
                                             BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
                prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
                prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code});
                return execv(words[1], words + 1);
            }"""
        subprocess.run(["cc", "-xc", "-", "-o", "filtered"], input=source, text=True, check=True)
        for words in ["attach", str(self.start(FIXED).pid), "-d", "1ms"], ["run", FIXED]:
            done = prof(PROF, *words, command="./filtered", input="")
            self.assertEqual((done.returncode, done.stdout, files("*.pb.gz")), (2, "", []))
            self.assertRegex(done.stderr, "seccomp filter .* allow perf_event_open|perf_event_paranoid is [3-9]")

    def test_a_static_program_is_not_started_with_what_it_cannot_have(self):
        executable("inner", f"#! {FIXED} -x\n")
        executable("outer", "#!/usr/bin/env -S ./inner\n")
        done = prof("run", "--collect", "heap", "./outer", input="")
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertRegex(done.stderr, "outer is a script, and its interpreter .*inner is a script, .*fixed is "
                                      "statically linked.* collect=heap")


@needs_perf_events
class RunningStatic(OutsideCase):
    def test_from_its_start_to_its_status(self):
        for path in FIXED, FIXED_PIE:
            program = self.start(PROF, "run", "--merge", "-o", "out.pb.gz", path, "an argument")
            self.tell(program, "main 60", "child 60")
            self.assertEqual(program.finish(), 0)
            self.assertRegex(program.errors, r"(?s)Top functions.*Wrote .*out.pb.gz\n\Z")
            self.assert_whole(program, "in_main", "main")
            self.assert_whole(program, "in_child", "main")
            self.assertEqual([row[2] for row in processes("out.pb.gz")], [f"{path} 'an argument'"] * 2)
        self.assertEqual(prof("run", FIXED, input="exec /bin/false").returncode, 1)

    def test_a_stripped_one_has_a_name_for_each_function(self):
        subprocess.run(["strip", FIXED, "-o", "stripped"], check=True)
        prof("run", "-o", "out.folded", "./stripped", input="main 60")
        symbols = subprocess.run(["nm", FIXED], capture_output=True, text=True).stdout
        found = times("out.folded")
        self.assertGreater(found["stripped+0x" + re.search(r"0*(\w+) T in_main", symbols)[1]], 40_000, found)

    def test_even_a_killed_one_leaves_its_profile(self):
        program = self.start(PROF, "run", "-o", "out.pb.gz", FIXED)
        self.tell(program, "main 60")
        children = Path(f"/proc/{program.pid}/task/{program.pid}/children").read_text().split()
        os.kill(next(int(pid) for pid in children if status_of(pid, "Name") == "fixed"), signal.SIGKILL)
        self.assertEqual(program.finish(), -signal.SIGKILL)
        self.assert_whole(program, "in_main", "main")
