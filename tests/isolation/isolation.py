"""The profiler keeps to its own symbols and its own memory.

usage: isolation.py SHARED_LIBRARY COMMAND [UNITTEST ARGUMENTS]
"""

import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
LIBRARY, PROF = (Path(path).resolve() for path in sys.argv[1:3])
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("PROF_", "LD_"))}
FOLDER = tempfile.TemporaryDirectory()
RUN = [PROF, "run", "--collect", "time,heap,locks", "--output", "out.pb.gz"]
IS_ROOT = os.geteuid() == 0
# Root is exempt from RLIMIT_MEMLOCK.
LIMITED = ["setpriv", "--bounding-set=-ipc_lock"] if IS_ROOT else []
CURRENT, FUTURE, ON_FAULT = 1, 2, 4


def run(*command, **variables):
    done = subprocess.run(command, env=ENVIRONMENT | variables, capture_output=True, text=True, check=False, timeout=60)
    assert done.returncode == 0, f"{command} ended with {done.returncode}:\n{done.stderr}"
    return done.stdout


def setUpModule():
    os.chdir(FOLDER.name)
    os.chmod(".", 0o777)
    build = ["cc", "-O1", "-g", "-gz", "-D_GNU_SOURCE", HERE / "program.c"]
    run(*build, "-o", "plain")
    run(*build, "-DLINKED", f"-I{HERE.parents[1]}", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}", "-o", "linked")


class Case(unittest.TestCase):
    def check_profile(self, path="out.pb.gz", stack="work;inlined_part"):
        """Compressed debug information was read, and a compressed profile written."""
        self.assertIn(stack, run(PROF, "convert", path, "--format", "folded", "--metric", "alloc_bytes"))
        os.remove(path)


class Symbols(Case):
    SESSION = ["start=out", "work", "stop"]

    @classmethod
    def setUpClass(cls):
        os.mkdir("bundle")
        run("cc", "-shared", "-fPIC", "-fno-builtin", HERE / "namesakes.c", "-Wl,-soname,libz.so.1", "-o",
            "bundle/libz.so.1")
        run("cc", "-shared", "-fPIC", HERE / "plugin.c", "bundle/libz.so.1", "-Wl,-rpath,$ORIGIN", "-o",
            "bundle/plugin.so")

    def test_only_our_library_joins_the_program(self):
        """The test `exports` holds that its names are ours."""
        plain = set(run("./plain", "modules").split())
        for seen in [run("./linked", *self.SESSION, "modules"),
                     run(*RUN, "--", "./plain", "work", "modules")]:
            self.assertEqual({name for name in seen.split() if not name.startswith("libprof")}, plain)

    def test_a_bundled_zlib_stays_the_programs(self):
        plugin = "plugin=bundle/plugin.so"
        for variables in [{}, {"LD_LIBRARY_PATH": "bundle"}, {"LD_PRELOAD": "bundle/libz.so.1"}]:
            for words in [[plugin, *self.SESSION], [*self.SESSION, plugin]]:
                with self.subTest(variables=variables, words=words):
                    run("./linked", *words, **variables)
                    self.check_profile()
        run(*RUN, "--", "./plain", plugin, "work")
        self.check_profile()

    def test_other_allocators(self):
        for allocator in ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so"]:
            with self.subTest(allocator):
                self.assertIn(allocator, run("./linked", *self.SESSION, "modules", LD_PRELOAD=allocator))
                self.check_profile()

    def test_after_fork(self):
        for before in [[], ["start=early", "stop"]]:
            run("./linked", *before, "child", *self.SESSION)
            self.check_profile()

    def test_a_brief_process_loads_nothing(self):
        maps = run(*RUN, "--min-duration", "1m", "--", "./plain", "show=/proc/self/maps", LD_DEBUG="files",
                   LD_DEBUG_OUTPUT="loaded")
        self.assertIn("libprof", maps)
        [log] = [text for text in map(Path.read_text, Path().glob("loaded.*")) if "needed by ./plain" in text]
        self.assertEqual(re.findall(r"lib(?:dw|elf|z|m|gcc_s)\.so", log), [])
        run(*RUN, "--min-duration", "1ms", "--", "./plain", "work")
        self.check_profile()

    @unittest.skipUnless(IS_ROOT, "only root can drop privileges")
    def test_as_a_user_who_may_not_read_the_program(self):
        os.chmod(shutil.copy("plain", "private"), 0o700)
        run(*RUN, "--min-duration", "1ms", "--", "./private", "become=65534", "work")
        self.check_profile()

    def test_an_exit_from_a_constructor_that_dlopen_runs(self):
        run("cc", "-shared", "-fPIC", "-DEXITS", HERE / "plugin.c", "bundle/libz.so.1", "-Wl,-rpath,$ORIGIN", "-o",
            "bundle/exits.so")
        # Our thread loads our libraries once min_duration has passed, and on a busy machine that takes a while.
        run(*RUN, "--min-duration", "1ms", "--", "./plain", "work", "nap=500", "plugin=bundle/exits.so")
        self.check_profile()

    def test_a_cleanup_runs_without_libgcc_linked(self):
        run("./linked", "exit_in_call=left.folded")
        self.assertTrue(Path("left.folded").exists())

    def test_in_an_empty_root(self):
        jail = Path("jail").resolve()
        for folder in [jail, jail / Path.cwd().relative_to("/")]:
            folder.mkdir(parents=True)
        privileged = [] if IS_ROOT else ["unshare", "--map-root-user"]
        if subprocess.run([*privileged, "true"], check=False).returncode:
            self.skipTest("this machine allows no new namespaces")
        run(*privileged, "./linked", "jail=jail", *self.SESSION)
        run(PROF, "report", "jail/out.pb.gz")
        run(*privileged, *RUN, "--min-duration", "1ms", "--", "./plain", "jail=jail", "work")
        self.check_profile(folder / "out.pb.gz")


def kib(status, field):
    return int(re.search(field + r":\s*(\d+)", status)[1])


class Memory(Case):
    STATUS = "show=/proc/self/status"

    def test_little_is_mapped(self):
        plain, profiled = run("./plain", self.STATUS), run(*RUN, "--", "./plain", "work", self.STATUS)
        self.assertLess(kib(profiled, "VmSize") - kib(plain, "VmSize"), 12 * 1024)
        self.assertLess(kib(profiled, "VmData") - kib(plain, "VmData"), 8 * 1024)

    def test_a_later_limit_is_the_programs_to_use(self):
        for limit in [resource.RLIMIT_AS, resource.RLIMIT_DATA]:
            run(*RUN, "--", "./plain", "work", f"limit={limit},{200 * 1024}", f"map={170 * 1024}")
            self.check_profile(stack="main;work")

    def test_locking_works_as_it_would(self):
        for limit_kib in [64, 6000]:
            for flags in [CURRENT, CURRENT | FUTURE, CURRENT | FUTURE | ON_FAULT, CURRENT | 64]:
                with self.subTest(limit_kib=limit_kib, flags=flags):
                    words = [f"limit={resource.RLIMIT_MEMLOCK},{limit_kib}", f"lock={flags}", "probe", "map=1000"]
                    plain = run(*LIMITED, "./plain", *words)
                    self.assertEqual("refused" in plain, limit_kib == 64 or flags > 64)
                    self.assertEqual(run(*LIMITED, *RUN, "--", "./plain", *words), plain)
                    self.assertEqual(run(*LIMITED, "./linked", *words, "start=out", "stop"), plain)

    def test_our_memory_is_not_locked(self):
        lock = f"lock={CURRENT | FUTURE}"
        plain = kib(run("./plain", lock, self.STATUS), "VmLck")
        for command in [["./linked", lock, "start=out"], ["./linked", "start=out", lock],
                        [*RUN, "--clock", "wall", "--", "./plain", lock]]:
            with self.subTest(command):
                self.assertAlmostEqual(kib(run(*command, self.STATUS), "VmLck"), plain, delta=1024)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[3:], verbosity=2)
