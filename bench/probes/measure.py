"""What probes cost and how many functions take one, beside uftrace's dynamic patching and callgrind."""

from __future__ import annotations

import gzip
import re
import shutil
import time
from collections import Counter
from pathlib import Path
from typing import Iterator

from table import Row, interleaved, ratio_row, run

ROUNDS = 3
ROWS = "100000"
FEW_ROWS = "5000"  # for the peers, which are slow
CALLS = "5000000"


def figures(*command: str | Path) -> list[int]:
    return [int(word) for word in run(*command).split()]


def under_uftrace(pattern: str, *command: str | Path) -> int:
    spent = figures("uftrace", "record", "-P", pattern, "--no-libcall", "--no-event", "-d", "uftrace.data", *command)[0]
    shutil.rmtree("uftrace.data")
    return spent


def under_callgrind(*command: str | Path) -> list[int]:
    return figures("valgrind", "--tool=callgrind", "--callgrind-out-file=callgrind.out", "--compress-strings=no",
                   "--separate-recs=1", "--toggle-collect=run_queries*", *command)


def callgrinds_calls() -> Counter[str]:
    """By function, with its clones. Parts, which have no count of their own here, go by their full names."""
    calls: Counter[str] = Counter()
    for symbol, count in re.findall(r"^cfn=(.*)\ncalls=(\d+)", Path("callgrind.out").read_text(), re.M):
        calls[symbol if re.search(r"\.(part|cold)", symbol) else symbol.partition(".")[0]] += int(count)
    return calls


def our_calls(prof: Path) -> Counter[str]:
    calls: Counter[str] = Counter()
    run(prof, "convert", "calls.pb.gz", "--metric", "calls", "--output", "calls.folded")
    for line in Path("calls.folded").read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        calls[stack.rpartition(";")[2]] += int(count)
    return calls


def coverage_rows(program: Path, prof: Path) -> Iterator[Row]:
    run(program, FEW_ROWS, "calls.pb.gz")
    stored = gzip.decompress(Path("calls.pb.gz").read_bytes())
    named, refused = stored.count(b"#libprof probe\t"), stored.count(b"\trefusal=")
    share = 100 * (named - refused) / named
    yield Row("SQLite's functions that are patched", f"{named - refused:,} of {named:,}", "", f"{share:.1f}%", "≥ 99%",
              share >= 99)
    under_callgrind(program, FEW_ROWS)
    ours, theirs = our_calls(prof), callgrinds_calls()
    split = {name.partition(".")[0] for name in theirs if ".part" in name}
    compared = [name for name in ours if name not in split]
    equal = sum(ours[name] == theirs[name] for name in compared)
    yield Row("those that were called and have no .part, with callgrind's count", f"{equal} of {len(compared)}", "",
              f"{100 * equal / len(compared):.1f}%", "all", equal == len(compared))


def sqlite_rows(program: Path) -> Iterator[Row]:
    def elapsed_under_callgrind() -> float:
        began = time.perf_counter()
        under_callgrind(program, "1")
        return 1000 * (time.perf_counter() - began)

    ms = interleaved({
        "plain": lambda: figures(program, ROWS)[0] / 1e6,
        "counted": lambda: figures(program, ROWS, "out.pb.gz")[0] / 1e6,
        "timed": lambda: figures(program, ROWS, "out.pb.gz", "latency")[0] / 1e6,
        "few": lambda: figures(program, FEW_ROWS)[0] / 1e6,
        "uftrace": lambda: under_uftrace(".", program, FEW_ROWS) / 1e6,
        "callgrind": lambda: under_callgrind(program, FEW_ROWS)[0] / 1e6,
        "switching": lambda: figures(program, "1", "out.pb.gz")[1] / 1e6,
        "start-up": elapsed_under_callgrind,
    }, ROUNDS)
    yield ratio_row("SQLite with every function counted", ms["counted"], "plain", ms["plain"], "ms", 2)
    yield ratio_row("with every function timed", ms["timed"], "plain", ms["plain"], "ms", None)
    for peer in "uftrace", "callgrind":
        yield ratio_row(f"a twentieth of the rows under {peer}, not libprof", ms[peer], "plain", ms["few"], "ms", None)
    yield ratio_row("starting a session with all of those probes, and taking them out", ms["switching"],
                    "callgrind's start-up", ms["start-up"], "ms", 0.25)


def call_rows(program: Path) -> Iterator[Row]:
    ns = interleaved({
        "plain": lambda: figures(program, "plain", CALLS)[0] / 1000,
        "readings": lambda: figures(program, "readings", CALLS)[0] / 1000,
        "counted": lambda: figures(program, "counted", CALLS)[0] / 1000,
        "latency": lambda: figures(program, "latency", CALLS)[0] / 1000,
        "timeline": lambda: figures(program, "timeline", CALLS)[0] / 1000,
        "uftrace": lambda: under_uftrace("^tiny$", program, "plain", "1000000") / 1000,
    }, ROUNDS)
    yield ratio_row("a counted call", ns["counted"], "a plain call", ns["plain"], "ns", None)
    yield ratio_row("a timed call", ns["latency"], "two counter readings", ns["readings"], "ns", 1.5)
    yield ratio_row("with the timeline", ns["timeline"], "uftrace -P", ns["uftrace"], "ns", None)


def measure(build: Path) -> Iterator[Row]:
    folder = build / "bench/probes"
    yield from sqlite_rows(folder / "sqlite")
    yield from coverage_rows(folder / "sqlite", build / "cli/prof")
    yield from call_rows(folder / "timed")
