"""Benchmarks beside Google Benchmark, and how often `prof compare` is wrong. Everything runs with its defaults.

BENCH_TRIALS sets how many comparisons of each kind are made, 50 by default.
"""

from __future__ import annotations

import json
import os
import re
import statistics
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from typing import Iterator

from table import Row, figure, ratio_row, run

TRIALS = int(os.environ.get("BENCH_TRIALS", "50"))
TURNS = 10


def repetitions(*command: str | Path) -> list[dict[str, float]]:
    run(*command)
    rows = json.loads(Path("results.json").read_text())["benchmarks"]
    return [row for row in rows if row["run_type"] == "iteration"]


def duration(ns: float) -> tuple[float, str]:
    """A divisor and its unit."""
    return (1e6, "ms") if ns >= 1e6 else (1e3, "µs") if ns >= 1e3 else (1, "ns")


def medians(folder: Path) -> Iterator[Row]:
    """The machine's speed drifts, so a whole run of ours stands before each of Google's repetitions.

    Our time is that of one run, from start to exit. Google's is only what it timed, without its start-up.
    """
    seconds: dict[str, float] = defaultdict(float)
    for name in run(folder / "medians", "--list").split():
        times: dict[str, list[float]] = defaultdict(list)
        for _ in range(TURNS):
            began = time.perf_counter()
            ours = repetitions(folder / "medians", f"--filter=^{name}$", "--json=results.json")
            seconds["ours"] += (time.perf_counter() - began) / TURNS
            times["ours"] += [row["real_time"] for row in ours]
            [google] = repetitions(folder / "medians-google", f"--benchmark_filter=^{name}$",
                                   "--benchmark_out=results.json")
            seconds["google"] += google["real_time"] * google["iterations"] / 1e9
            times["google"].append(google["real_time"])
        median = {tool: statistics.median(values) for tool, values in times.items()}
        scale, unit = duration(median["google"])
        difference = median["ours"] / median["google"] - 1
        yield Row(f"median of `{name}`", f"{figure(median['ours'] / scale)} {unit}",
                  f"Google Benchmark: {figure(median['google'] / scale)} {unit}", f"{difference:+.1%}", "within 3%",
                  abs(difference) <= 0.03)
    yield ratio_row("time for 10 repetitions of each", seconds["ours"], "Google Benchmark", seconds["google"], "s",
                    1 / 3)


def compare(prof: Path, old: Path, new: Path) -> tuple[int, str]:
    done = subprocess.run([prof, "compare", old, new], capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        raise RuntimeError(f"prof compare ended with {done.returncode}: {done.stderr}")
    return done.returncode, done.stdout


def false_alarms(prof: Path, folder: Path) -> Row:
    began = time.perf_counter()
    alarms = sum(compare(prof, folder / "suite", folder / "suite")[0] for _ in range(TRIALS))
    seconds = (time.perf_counter() - began) / TRIALS
    return Row("a suite of 20 compared with itself, in turns", f"{figure(seconds)} s a comparison", "",
               f"{alarms} false alarms in {TRIALS}", "≤ 2 in 50", alarms * 50 <= 2 * TRIALS)


def catches(prof: Path, folder: Path) -> Row:
    caught, losses = 0, []
    for _ in range(TRIALS):
        status, report = compare(prof, folder / "suite", folder / "suite-slower")
        losses += [float(loss) for loss in re.findall(r"^.*? ([+-][\d.]+)% .* pipeline$", report, re.M)]
        first = re.search(r"^pipeline got slower.*\n.* function\n.*  (\w+), called by", report, re.M)
        caught += status == 1 and first is not None and first[1] == "validate"
    return Row("one function slower, in that suite", f"a loss of {statistics.median(losses):.1f}%", "",
               f"caught and named first {caught} times in {TRIALS}", "≥ 47 in 50", caught * 50 >= 47 * TRIALS)


def measure(build: Path) -> Iterator[Row]:
    prof, folder = build / "cli/prof", build / "bench/testing"
    yield from medians(folder)
    yield false_alarms(prof, folder)
    yield catches(prof, folder)
