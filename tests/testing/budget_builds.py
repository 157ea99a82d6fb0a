"""Builds budget_user.c without a warning by each compiler, and requires the verdicts that each build deserves.

Usage: budget_builds.py LIBRARY
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
LIBRARY = Path(sys.argv[1]).resolve()
CHECK = subprocess.check_output(["pkg-config", "--cflags", "--libs", "check"], text=True).split()
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wundef", "-Werror"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("PROF_", "CK_"))}

COUNTED = {"calls": "Passed", "inlined_calls": "must be at most 0, and is 1", "heap": "Passed",
           "exempt_calls": "is not instrumented", "exempt_inlined_calls": "(is not instrumented|No function named)"}
DISABLED = dict.fromkeys(COUNTED, "compiled out with PROF_DISABLE")
BUILDS = [
    ("gcc", "-O0 -finstrument-functions", COUNTED),
    ("gcc", "-O0 -g -finstrument-functions", COUNTED),
    ("gcc", "-O2 -fno-pie -no-pie -finstrument-functions", COUNTED),
    ("g++", "-O2 -g -finstrument-functions -fno-plt", COUNTED),
    ("clang++", "-O2 -g -finstrument-functions", COUNTED),
    ("clang", "-O2 -g -finstrument-functions-after-inlining", {**COUNTED, "inlined_calls": "is not instrumented"}),
    ("gcc", "-O2 -g", {"calls": "The profile is NULL", "inlined_calls": "The profile is NULL", "heap": "Passed"}),
    *((compiler, "-DPROF_DISABLE", DISABLED) for compiler in ("gcc", "g++", "clang", "clang++")),
]


def check(compiler, flags, verdicts):
    language = ["-xc++", "-std=c++17"] if "++" in compiler else ["-xc", "-std=c11", "-D_POSIX_C_SOURCE=200809L"]
    library = [] if verdicts is DISABLED else ["-xnone", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([compiler, *WARNINGS, *flags.split(), f"-I{HERE.parents[1]}", *language, HERE / "budget_user.c",
                        *library, *CHECK], cwd=folder, check=True)
        output = subprocess.check_output(["./a.out"], cwd=folder, env=ENVIRONMENT, text=True, stderr=subprocess.STDOUT)
        for test, verdict in verdicts.items():
            assert re.search(f":{test}:0: .*{verdict}", output), f"{compiler} {flags}, {test}:\n{output}"
        for name in ("calls.prof", "profiles/heap.folded"):
            assert Path(folder, name).exists() == bool(library), f"{compiler} {flags}: {name}"


for build in BUILDS:
    if shutil.which(build[0]):
        check(*build)
    else:
        print(f"{build[0]} is missing, and was not tried")
