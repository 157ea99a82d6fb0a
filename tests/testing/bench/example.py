"""examples/benchmark, built and run by meson as its comment says.

usage: example.py BUILD_FOLDER
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[3] / "examples/benchmark"
BUILD = Path(sys.argv[1]).resolve()
os.environ |= {"PKG_CONFIG_PATH": str(BUILD / "meson-uninstalled"), "LD_LIBRARY_PATH": str(BUILD)}

with tempfile.TemporaryDirectory() as folder:
    subprocess.run(["meson", "setup", "--werror", folder, EXAMPLE], check=True)
    subprocess.run(["meson", "test", "-C", folder, "--benchmark", "--verbose", "--test-args=--min-time=2ms"],
                   check=True)
    path = Path(folder, "sort.json")
    results = json.loads(path.read_text())["libprof"]["benchmarks"]
    assert [result["name"] for result in results] == ["search_1000", "sort/100", "sort/10000"], results
    assert not any(result["optimised_away"] for result in results), results
    subprocess.run([BUILD / "cli/prof", "compare", path, path], check=True)
