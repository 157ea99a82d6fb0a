"""The unwinder beside libunwind's unw_backtrace."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Iterator

from table import Row, interleaved, ratio_row, run


def walk_ns(build: Path, unwinder: str, depth: int, caches: str) -> float:
    nanoseconds, frames = run(build / "bench/unwind/walk", unwinder, str(depth), caches).split()
    if int(frames) != depth:
        raise RuntimeError(f"{unwinder} found {frames} frames of {depth}")
    return float(nanoseconds)


def measure(build: Path) -> Iterator[Row]:
    for what, depth, caches, divisor, limit in [
        ("a frame, warm, 30 deep", 30, "warm", 30, 1),
        ("a walk of 10 frames, warm", 10, "warm", 1, None),
        ("a walk of 30 frames, with cold CPU caches", 30, "cold", 1, None),
    ]:
        ns = interleaved({name: partial(walk_ns, build, name, depth, caches) for name in ("ours", "libunwind")}, 3)
        yield ratio_row(what, ns["ours"] / divisor, "libunwind", ns["libunwind"] / divisor, "ns", limit)
