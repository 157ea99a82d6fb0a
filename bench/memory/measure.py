"""What the heap and lock hooks cost, beside the plain calls and beside heaptrack."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Callable, Iterator

from table import Row, interleaved, ratio_row, run

ROUNDS = 5


def hooked_and_plain_ns(*command: str | Path, **variables: str) -> tuple[float, float]:
    hooked, plain = re.findall(r"^([\d.]+) ([\d.]+) ns$", run(*command, **variables), re.M)[0]
    return float(hooked), float(plain)


def pair_ns(*command: str | Path, **variables: str) -> Callable[[], float]:
    return lambda: hooked_and_plain_ns(*command, **variables)[0]


def beside_plain(what: str, limit: float | None, *command: str | Path, collect: str) -> Row:
    runs = sorted((hooked_and_plain_ns(*command, PROF_COLLECT=collect) for _ in range(ROUNDS)),
                  key=lambda ns: ns[0] / ns[1])
    hooked, plain = runs[ROUNDS // 2]
    return ratio_row(what, hooked, "plain", plain, "ns", limit)


def exact_cost(pairs: Path, work: str, what: str, limit: float | None) -> Row:
    ns = interleaved({"exact": pair_ns(pairs, work, "profiled", PROF_COLLECT="heap", PROF_HEAP_INTERVAL="1"),
                      "heaptrack": pair_ns("heaptrack", "-o", "peer", pairs, work, "plain")}, ROUNDS)
    return ratio_row(f"`malloc` and `free`, exact, {what}", ns["exact"], "heaptrack", ns["heaptrack"], "ns", limit)


def growth_cost(pairs: Path, how: str, **variables: str) -> Row:
    ns = interleaved({work: pair_ns(pairs, work, "profiled", PROF_COLLECT="heap", PROF_MAX_MEMORY="1G", **variables)
                      for work in ("growing", "level")}, 3)
    return ratio_row(f"`malloc`, {how}, when each is a new peak", ns["growing"], "under an earlier peak", ns["level"],
                     "ns", 2)


def measure(build: Path) -> Iterator[Row]:
    pairs = build / "bench/memory/pairs"
    yield beside_plain("`malloc` and `free`, sampled", 1.3, pairs, "heap", "profiled", collect="heap")
    yield exact_cost(pairs, "deep", "10 frames deep", 0.5)
    yield exact_cost(pairs, "varied", "on another stack each time", None)
    yield growth_cost(pairs, "exact", PROF_HEAP_INTERVAL="1")
    yield growth_cost(pairs, "sampled")
    yield beside_plain("`malloc` and `free`, after a session", None, pairs, "heap", "stopped", collect="heap")
    yield beside_plain("a free mutex, locked and unlocked", 1.3, pairs, "mutex", "profiled", collect="locks")
