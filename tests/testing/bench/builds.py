"""Builds header_user.c, as two files of one program, in each way that could lose a benchmark or raise a warning.

usage: builds.py COMPILER SHARED_LIBRARY STATIC_LIBRARY
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
COMPILER, SHARED, STATIC = sys.argv[1], *map(os.path.abspath, sys.argv[2:])
IS_CXX = "++" in Path(COMPILER).name
FLAGS = ["-std=c++17" if IS_CXX else "-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion",
         "-Wundef", "-Werror", f"-I{HERE.parents[2]}"]
WITH_SHARED = [SHARED, f"-Wl,-rpath,{os.path.dirname(SHARED)}"]
SHRUNK = ["-O2", "-flto", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]


def build_and_run(second_name, *flags):
    Path("second.c").write_text(f'#define SECOND_FILE {second_name}\n#include "{HERE}/header_user.c"\n')
    reset = ["-x", "none"] if any(Path(flag).is_file() for flag in flags) else []  # clang wants a file after it
    subprocess.run([COMPILER, *FLAGS, "-x", "c++" if IS_CXX else "c", HERE / "header_user.c", "second.c", *reset,
                    *flags], check=True)
    return subprocess.run(["./a.out", "--repetitions=3", "--min-time=1ms", "--json=-"], capture_output=True, text=True)


def check_works(*flags):
    done = build_and_run("divide", *flags)
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)["libprof"]["benchmarks"]
    assert [result["name"] for result in results] == ["divide", "kinds/1", "kinds/2"], results
    assert results[1]["allocations"] == (2 if IS_CXX else 0), results[1]
    assert not results[0]["optimised_away"], results[0]


def main():
    needed = subprocess.check_output(["pkg-config", "--libs", "libdw", "libelf", "liblzma", "zlib"], text=True).split()
    check_works(*WITH_SHARED)
    check_works(*SHRUNK, *(["-fuse-ld=lld"] if "clang" in COMPILER else []), STATIC, *needed, "-lm")

    disabled = build_and_run("divide", "-DPROF_DISABLE")
    assert disabled.returncode == 77 and "PROF_DISABLE" in disabled.stderr, disabled

    if not IS_CXX:
        Path("twin.c").write_text("#include <prof_test.h>\nPROF_BENCH(twin) {}\n")
        twins = build_and_run("twin", "twin.c", *WITH_SHARED)
        assert twins.returncode == 2 and "Two benchmarks are called twin" in twins.stderr, twins


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    main()
