"""Each way of getting libprof runs the main job, outside the checkout. Archives and clones hold what is committed.

usage: ways.py [UNITTEST ARGUMENTS]
"""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
JOB = HERE / "main_job.c"
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("PROF_", "LD_", "MESON_"))}


def run(*command, cwd, **variables):
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT | variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{command} ended with {done.returncode}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
    return done


def install(source, folder, *options):
    prefix = folder / "prefix"
    run("meson", "setup", "build", source, f"--prefix={prefix}", "--libdir=lib", "-Dtests=disabled", *options,
        cwd=folder)
    run("meson", "install", "-C", "build", cwd=folder)
    return prefix


class Way(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="prof-way-"))
        self.addCleanup(shutil.rmtree, self.folder)

    def flags(self, prefix, *options):
        path = str(prefix / "lib/pkgconfig")
        return run("pkg-config", "--cflags", "--libs", *options, "prof", cwd=self.folder,
                   PKG_CONFIG_PATH=path).stdout.split()

    def check_job(self, program, **variables):
        self.assertEqual(run(program, cwd=self.folder, **variables).stderr, "")
        self.assertRegex((self.folder / "job.prof").read_text(), r"main_job\.c:\d+\(buffer_free\)")
        self.assertRegex((self.folder / "job.folded").read_text(), r"main;buffer_free \d+")

    def check_job_against(self, prefix):
        run("cc", "-O2", "-g", JOB, *self.flags(prefix), "-o", "job", cwd=self.folder)
        self.check_job("./job", LD_LIBRARY_PATH=str(prefix / "lib"))

    def needed(self, program):
        return run("readelf", "-d", program, cwd=self.folder).stdout


class Installed(Way):
    @classmethod
    def setUpClass(cls):
        folder = Path(tempfile.mkdtemp(prefix="prof-installed-"))
        cls.addClassCleanup(shutil.rmtree, folder)
        cls.prefix = install(ROOT, folder)
        shutil.rmtree(folder / "build")

    def test_shared(self):
        self.check_job_against(self.prefix)
        self.assertIn("libprof.so.1", self.needed("job"))

    def test_archive_in_a_dynamic_program(self):
        flags = ["-l:libprof.a" if flag == "-lprof" else flag for flag in self.flags(self.prefix, "--static")]
        for compiler, linker in [("gcc", "bfd"), ("gcc", "gold"), ("clang", "lld")]:
            with self.subTest(linker):
                if linker == "gold" and not shutil.which("ld.gold"):
                    self.skipTest("this release of binutils has no gold")
                run(compiler, "-O2", "-g", f"-fuse-ld={linker}", "-Wl,--gc-sections", JOB, *flags, "-o", "job",
                    cwd=self.folder)
                self.assertNotIn("libprof", self.needed("job"))
                self.check_job("./job")

    def test_static_program(self):
        if subprocess.run(["pkg-config", "--exact-version=0.192", "libdw"], check=False).returncode == 0:
            self.skipTest("libdw 0.192 lacks part of its static library")
        for kind in ["-static", "-static-pie"]:
            with self.subTest(kind):
                built = run("cc", "-O2", "-g", kind, JOB, *self.flags(self.prefix, "--static"), "-o", "job",
                            cwd=self.folder)
                self.assertEqual(built.stderr, "")
                self.assertNotIn("NEEDED", self.needed("job"))
                self.check_job("./job")

    def test_archive_defines_only_public_names(self):
        listing = run("nm", "--extern-only", "--defined-only", "--format=just-symbols", self.prefix / "lib/libprof.a",
                      cwd=self.folder).stdout.split()
        self.assertIn("prof_start", listing)
        self.assertEqual([name for name in listing if not name.startswith(("prof_", "__cyg_profile_", "DW.ref."))], [])

    def test_cmake(self):
        run("cmake", "-S", HERE / "cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={self.prefix}",
            "-DCMAKE_BUILD_TYPE=RelWithDebInfo", "-DWITH_PKG_CONFIG=ON", cwd=self.folder)
        run("cmake", "--build", "build", cwd=self.folder)
        self.check_job("build/job")

    def test_find_package_under_a_moved_prefix(self):
        moved = self.prefix.rename(self.prefix.with_name("moved"))
        self.addCleanup(moved.rename, self.prefix)
        run("cmake", "-S", HERE / "cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={moved}",
            "-DCMAKE_BUILD_TYPE=RelWithDebInfo", cwd=self.folder)
        run("cmake", "--build", "build", cwd=self.folder)
        self.check_job("build/job")

    def test_budgets_in_other_frameworks(self):
        run(ROOT / ".ci/unity", "unity", cwd=self.folder)
        run("cmake", "-S", ROOT / "examples/frameworks", "-B", "build", f"-DCMAKE_PREFIX_PATH={self.prefix}",
            f"-DUNITY={self.folder}/unity/src", "-DCMAKE_C_FLAGS=-O1 -g", cwd=self.folder)
        run("cmake", "--build", "build", cwd=self.folder)
        self.assertIn("0 tests failed out of 3", run("ctest", "--output-on-failure", cwd=self.folder / "build").stdout)

    def test_manual_page(self):
        page = run("man", "--warnings", "prof", cwd=self.folder, MANPATH=str(self.prefix / "share/man"))
        self.assertIn("prof report", " ".join(page.stdout.split()))
        self.assertEqual(page.stderr, "")

    def check_prof_run(self, prefix):
        run("cc", "-O2", "-g", "-DPROF_DISABLE", f"-I{prefix}/include", "-Dmain=job", "-c", JOB, cwd=self.folder)
        (self.folder / "main.c").write_text("int job(void); int main(void) { job(); }")
        run("cc", "main.c", "main_job.o", "-o", "plain", cwd=self.folder)
        self.assertIn("buffer_free", run(prefix / "bin/prof", "run", "--", "./plain", cwd=self.folder).stderr)
        self.assertEqual(len(list(self.folder.glob("plain.*.pb.gz"))), 1)

    def test_prof_run(self):
        self.check_prof_run(self.prefix)

    def test_prof_run_under_a_moved_prefix(self):
        moved = self.prefix.rename(self.prefix.with_name("moved"))
        self.addCleanup(moved.rename, self.prefix)
        self.check_prof_run(moved)


class FromSource(Way):
    def test_dist_archive(self):
        run("git", "clone", "--quiet", ROOT, "clone", cwd=self.folder)
        run("meson", "setup", "dist", "clone", "-Dtests=disabled", cwd=self.folder)
        run("meson", "dist", "-C", "dist", "--no-tests", cwd=self.folder)
        [archive] = (self.folder / "dist/meson-dist").glob("*.tar.xz")
        shutil.rmtree(self.folder / "clone")
        run("tar", "xf", archive, cwd=self.folder)
        self.check_job_against(install(archive.name.removesuffix(".tar.xz"), self.folder, "--buildtype=debug"))

    def test_subproject_of_a_traced_project(self):
        revision = run("git", "rev-parse", "HEAD", cwd=ROOT).stdout.strip()
        (self.folder / "subprojects").mkdir()
        (self.folder / "subprojects/prof.wrap").write_text(
            f"[wrap-git]\nurl = file://{ROOT}\nrevision = {revision}\n\n[provide]\ndependency_names = prof\n")
        shutil.copy(JOB, self.folder)
        (self.folder / "meson.build").write_text(
            "project('user', 'c')\nexecutable('job', 'main_job.c', dependencies: dependency('prof'))\n")
        run("meson", "setup", "build", "--force-fallback-for=prof", "-Dc_args=-finstrument-functions", cwd=self.folder)
        for kind in ["shared", "static"]:
            with self.subTest(kind):
                run("meson", "configure", "build", f"-Dprof:default_library={kind}", cwd=self.folder)
                run("meson", "compile", "-C", "build", "job", cwd=self.folder)
                self.assertEqual("libprof" in self.needed("build/job"), kind == "shared")
                self.check_job("build/job")
                self.assertIn("ncalls", (self.folder / "job.prof").read_text())
                self.assertEqual(self.headers_offered_to("main_job.c"), {"prof.h", "prof_test.h"})

    def headers_offered_to(self, source):
        """Every header under the include folders that the subproject adds to the parent's command."""
        build = self.folder / "build"
        [command] = [entry["command"] for entry in json.loads((build / "compile_commands.json").read_text())
                     if entry["file"] == f"../{source}"]
        folders = [build / flag[2:] for flag in command.split() if flag.startswith("-I") and "subprojects" in flag]
        return {str(header.relative_to(folder)) for folder in folders for header in folder.rglob("*.h")}


if __name__ == "__main__":
    unittest.main(verbosity=2)
