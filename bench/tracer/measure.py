"""The tracer's cost a call beside its floors and uftrace, and how far it distorts shares."""

from __future__ import annotations

import shutil
import statistics
from pathlib import Path
from typing import Iterator

from table import Row, figure, interleaved, ratio_row, run

ROUNDS = 5
WORKLOADS = {"fibonacci": "Fibonacci", "wide": "200 callees", "stb": "stb's codecs"}
REPEATS = 5  # each workload makes a million calls or so


def figures(*command: str | Path) -> list[int]:
    return [int(word) for word in run(*command).split()]


def under_uftrace(*command: str | Path) -> int:
    spent = figures("uftrace", "record", "--no-libcall", "--no-event", "-d", "uftrace.data", *command)[0]
    shutil.rmtree("uftrace.data")
    return spent


def call_rows(folder: Path, workload: str) -> Iterator[Row]:
    arguments = (workload, str(REPEATS), "1")
    ours, empty = (folder / "calls", *arguments), (folder / "calls-empty", *arguments)
    calls = figures(*ours, "count")[1]
    ns = interleaved({
        "trace": lambda: figures(*ours, "trace")[0] / calls,
        "latency": lambda: figures(*ours, "trace", "latency")[0] / calls,
        "timeline": lambda: figures(*ours, "trace", "timeline")[0] / calls,
        "floor": lambda: figures(folder / "calls-floor", *arguments)[0] / calls,
        "count": lambda: figures(*ours, "count")[0] / calls,
        "idle": lambda: figures(*ours)[0] / calls,
        "empty": lambda: figures(*empty)[0] / calls,
        "uftrace": lambda: under_uftrace(*empty) / calls,
    }, ROUNDS)
    name = WORKLOADS[workload]
    yield ratio_row(f"a traced call, {name}", ns["trace"], "the floor", ns["floor"], "ns", 1.15)
    yield ratio_row("the same", ns["trace"], "uftrace", ns["uftrace"], "ns", None)
    yield ratio_row("with the timeline", ns["timeline"], "the floor", ns["floor"], "ns", 1.3)
    yield ratio_row("with latency", ns["latency"], "the floor", ns["floor"], "ns", 3)
    yield ratio_row(f"a counted call, {name}", ns["count"], "empty hooks", ns["empty"], "ns", 1.6)
    yield ratio_row(f"a call with no session, {name}", ns["idle"], "empty hooks", ns["empty"], "ns", 1.2)


def scaling_rows(program: Path) -> Iterator[Row]:
    def traced_call(threads: int) -> float:
        spent, calls, _ = figures(program, "fibonacci", "10", str(threads), "trace")
        return spent / calls

    ns = interleaved({"one": lambda: traced_call(1), "two": lambda: traced_call(2)}, ROUNDS)
    yield ratio_row("a traced call in each of two threads", ns["two"], "one thread", ns["one"], "ns", 1.1)
    few, many = (figures(program, "fibonacci", rounds, "1", "trace")[2] for rounds in ("10", "100"))
    yield ratio_row("peak memory after 100 million calls", many, "10 million", few, "KiB", 1.05)


def shares(program: Path) -> dict[str, float]:
    rows = (line.split() for line in run(program).splitlines())
    return {name: 100 * int(shape) / (int(shape) + int(yardstick)) for name, shape, yardstick in rows}


def share_rows(folder: Path) -> Iterator[Row]:
    runs = [(shares(folder / "shapes"), shares(folder / "shapes-plain")) for _ in range(3)]
    for name in runs[0][0]:
        traced, plain = (statistics.median(pair[side][name] for pair in runs) for side in (0, 1))
        yield Row(f"share of {name.replace('_', ' ')}", f"{traced:.1f}%", f"not instrumented: {plain:.1f}%",
                  f"{traced - plain:+.1f} points", "", None)


def measure(build: Path) -> Iterator[Row]:
    folder = build / "bench/tracer"
    for workload in WORKLOADS:
        yield from call_rows(folder, workload)
    yield from scaling_rows(folder / "calls")
    further_pass = statistics.median(figures(folder / "passes")[0] for _ in range(ROUNDS))
    yield Row("a further pass of a traced scope", f"{figure(further_pass)} ns", "", "", "", None)
    yield from share_rows(folder)
