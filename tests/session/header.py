"""Builds header_user.c with one compiler, in each language, with and without PROF_DISABLE, and runs it.

Usage: header.py COMPILER LIBRARY [FLAG...]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wundef", "-Werror"]
ALLOWED = {"gnu89": ["-Wno-pedantic"]}  # header_user.c declares variables after statements


def main() -> None:
    compiler, library, *flags = sys.argv[1:]
    library = os.path.abspath(library)
    language, standards = ("c++", ["c++11", "c++17", "c++20"]) if "++" in Path(compiler).name else \
        ("c", ["gnu89", "c99", "c11", "c17"])
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PROF_")}
    environment["LD_LIBRARY_PATH"] = os.path.dirname(library)
    for standard in standards:
        for ending in (["-x", "none", library, *flags], ["-DPROF_DISABLE"]):
            build = [compiler, f"-std={standard}", *WARNINGS, *ALLOWED.get(standard, []),
                     f"-I{HERE.parents[1]}", "-x", language,
                     str(HERE / "header_user.c"), *ending]
            with tempfile.TemporaryDirectory() as folder:
                subprocess.run(build, cwd=folder, check=True)
                subprocess.run(["./a.out"], cwd=folder, env=environment, check=True)


if __name__ == "__main__":
    main()
