"""prof_test.h, with all of its macros in use, raises no warning in any language standard that it supports.

Usage: header_standards.py COMPILER
"""

import itertools
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
COMPILER = sys.argv[1]
LANGUAGE, STANDARDS = ("c++", ["c++11", "c++17", "c++20"]) \
    if "++" in Path(COMPILER).name else ("c", ["c99", "c11", "c17"])
CHECK = subprocess.check_output(["pkg-config", "--cflags", "check"], text=True).split()

for standard, switch in itertools.product(STANDARDS, ["-UPROF_DISABLE", "-DPROF_DISABLE"]):
    subprocess.run([COMPILER, "-fsyntax-only", f"-std={standard}", switch, "-Wall", "-Wextra", "-Wpedantic", "-Werror",
                    "-D_POSIX_C_SOURCE=200809L", f"-I{HERE.parents[1]}", *CHECK, "-x", LANGUAGE,
                    HERE / "budget_user.c", HERE / "bench/header_user.c"], check=True)
