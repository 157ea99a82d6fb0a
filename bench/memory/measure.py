"""What the heap and lock hooks and a label cost, beside the plain calls and beside heaptrack."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Callable, Iterator

from table import Row, interleaved, ratio_row, run

ROUNDS = 5


def pair_ns(*command: str | Path, **variables: str) -> Callable[[], float]:
    return lambda: float(re.findall(r"^([\d.]+) ns$", run(*command, **variables), re.M)[0])


def heap_costs(pairs: Path) -> Iterator[Row]:
    ns = interleaved({
        "plain": pair_ns(pairs, "heap", "plain"),
        "sampled": pair_ns(pairs, "heap", "profiled", PROF_COLLECT="heap"),
        "stopped": pair_ns(pairs, "heap", "stopped", PROF_COLLECT="heap"),
        "exact": pair_ns(pairs, "deep", "profiled", PROF_COLLECT="heap", PROF_HEAP_INTERVAL="1"),
        "heaptrack": pair_ns("heaptrack", "-o", "peer", pairs, "deep", "plain"),
    }, ROUNDS)
    yield ratio_row("`malloc` and `free`, sampled", ns["sampled"], "plain", ns["plain"], "ns", 1.3)
    yield ratio_row("`malloc` and `free`, exact, 10 frames deep", ns["exact"], "heaptrack", ns["heaptrack"], "ns", 0.5)
    yield ratio_row("`malloc` and `free`, after a session", ns["stopped"], "plain", ns["plain"], "ns", None)


def lock_cost(pairs: Path) -> Row:
    ns = interleaved({"plain": pair_ns(pairs, "mutex", "plain"),
                      "profiled": pair_ns(pairs, "mutex", "profiled", PROF_COLLECT="locks")}, ROUNDS)
    return ratio_row("a free mutex, locked and unlocked", ns["profiled"], "plain", ns["plain"], "ns", 1.3)


def label_costs(pairs: Path) -> Iterator[Row]:
    ns = interleaved({"idle": pair_ns(pairs, "label", "stopped"), "nothing": pair_ns(pairs, "nothing", "plain"),
                      "running": pair_ns(pairs, "label", "profiled"), "clocks": pair_ns(pairs, "clocks", "plain")},
                     ROUNDS)
    yield ratio_row("a label, with no session", ns["idle"], "an empty loop", ns["nothing"], "ns", None)
    yield ratio_row("a label, in a session", ns["running"], "two clock readings", ns["clocks"], "ns", None)


def measure(build: Path) -> Iterator[Row]:
    pairs = build / "bench/memory/pairs"
    yield from heap_costs(pairs)
    yield lock_cost(pairs)
    yield from label_costs(pairs)
