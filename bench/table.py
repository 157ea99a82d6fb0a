"""What every topic shares: a row of the table, and fair ways to run the contenders."""

from __future__ import annotations

import os
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Mapping


@dataclass
class Row:
    what: str
    ours: str
    other: str
    result: str
    goal: str
    met: bool | None  # None: shown for information


def ratio_row(what: str, ours: float, other_name: str, other: float, unit: str, limit: float | None) -> Row:
    """Our figure over another's, which may be at most `limit`."""
    ratio = ours / other
    return Row(what, f"{figure(ours)} {unit}", f"{other_name}: {figure(other)} {unit}", f"{ratio:.3g}×",
               "" if limit is None else f"≤ {limit:.3g}×", None if limit is None else ratio <= limit)


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def run(*command: str | Path, **variables: str) -> str:
    """The command's standard output. It gets no PROF_ variable but those given."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PROF_")}
    done = subprocess.run(command, env=inherited | variables, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} ended with {done.returncode}: {done.stderr[-2000:]}")
    return done.stdout


def interleaved(contenders: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Each contender's median. They take turns, so that a noisy spell falls on all of them."""
    results: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            results[name].append(measure())
    return {name: statistics.median(values) for name, values in results.items()}
