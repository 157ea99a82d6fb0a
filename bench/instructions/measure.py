"""Instruction counts, while other programs keep every core busy.

BENCH_TRIALS sets how many comparisons of each kind are made, 50 by default.
"""

from __future__ import annotations

import os
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from table import Row, interleaved, ratio_row, run

TRIALS = int(os.environ.get("BENCH_TRIALS", "50"))
RUNS = 100


@contextmanager
def busy_cores() -> Iterator[None]:
    spinners = [subprocess.Popen(["timeout", "900", "sh", "-c", "while :; do :; done"])
                for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.terminate()
            spinner.wait()


def ns_per_instruction(program: Path, way: str) -> float:
    count, ns = run(program, way).split()
    return int(ns) / int(count)


def compare(prof: Path, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([prof, "compare", *arguments], capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        raise RuntimeError(f"prof compare ended with {done.returncode}: {done.stderr}")
    return done


def seconds(prof: Path, *arguments: str | Path) -> float:
    began = time.perf_counter()
    compare(prof, *arguments)
    return time.perf_counter() - began


def verdicts(prof: Path, suite: Path, slower: Path) -> Iterator[Row]:
    run(suite, "--instructions", "--json=baseline.json")
    flags = ["--instructions", "--threshold=0.5", "baseline.json"]
    named = re.compile(r"^pipeline got slower \(\+1\.0%\).*\n.*\n.*  validate, called by", re.M)
    caught = sum(bool(named.search(compare(prof, *flags, slower, "--filter=pipeline").stdout)) for _ in range(TRIALS))
    yield Row("one function 1% slower", "", "", f"caught and named {caught} times in {TRIALS}", "50 in 50",
              caught == TRIALS)
    alarms = sum(compare(prof, *flags, suite).returncode for _ in range(TRIALS))
    yield Row("a suite of 20 compared with its baseline", "", "", f"{alarms} false alarms in {TRIALS}", "0 in 50",
              alarms == 0)


def measure(build: Path) -> Iterator[Row]:
    prof, steps, suite = build / "cli/prof", build / "bench/instructions/steps", build / "bench/testing/suite"
    costs = interleaved({"counted": lambda: ns_per_instruction(steps, "counted"),
                         "trapped": lambda: ns_per_instruction(steps, "trapped")}, 3)
    yield ratio_row("an instruction of `qsort`, counted in a scope", costs["counted"], "a trap with an empty handler",
                    costs["trapped"], "ns", None)
    with busy_cores():
        counts = {run(steps, "counted").split()[0] for _ in range(RUNS)}
        yield Row(f"{RUNS} runs of that scope", ", ".join(sorted(counts)[:3]) + " instructions", "",
                  f"{len(counts)} distinct", "1", len(counts) == 1)
        yield from verdicts(prof, suite, build / "bench/instructions/suite-one-percent")
        times = interleaved({"counted": lambda: seconds(prof, "--instructions", suite, suite),
                             "timed": lambda: seconds(prof, suite, suite)}, 3)
    yield ratio_row("comparing that suite by instructions", times["counted"], "by time", times["timed"], "s", 3)
