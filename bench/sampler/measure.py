"""What samples and scopes cost, beside gperftools and beside handlers that do nothing."""

from __future__ import annotations

import statistics
import time
from pathlib import Path
from typing import Callable, Iterator

from table import Row, figure, interleaved, ratio_row, run


def numbers(*command: str | Path, **variables: str) -> list[float]:
    return [float(word) for word in run(*command, **variables).split()]


def median_gap_us(program: Path, contender: str, **variables: str) -> Callable[[], float]:
    return lambda: numbers(program, contender, "0.1", **variables)[0] / 1000


def sample_costs(program: Path) -> Iterator[Row]:
    gaps = interleaved({
        "empty timer": median_gap_us(program, "empty-timer"),
        "timer": median_gap_us(program, "libprof", PROF_ENGINE="timer", PROF_HZ="1000"),
        "gperftools": median_gap_us(program, "gperftools"),
        "empty perf": median_gap_us(program, "empty-perf"),
        "perf": median_gap_us(program, "libprof", PROF_ENGINE="perf", PROF_HZ="1000"),
    }, rounds=75)
    yield ratio_row("a `timer` sample, over an empty handler's", gaps["timer"] - gaps["empty timer"], "gperftools",
                    gaps["gperftools"] - gaps["empty timer"], "µs", 1 / 3)
    yield ratio_row("a `perf` sample at 1,000 Hz", gaps["perf"], "empty handler", gaps["empty perf"], "µs", 1.25)


def percent_lost(program: Path, contender: str, seconds: str, **variables: str) -> Callable[[], float]:
    """Everything that is lost while a run goes on: gaps of any origin, and the time of our threads."""
    return lambda: 100 * numbers(program, contender, seconds, **variables)[2]


def running_costs(program: Path) -> Iterator[Row]:
    lost = interleaved({
        "nothing": percent_lost(program, "nothing", "0.4"),
        "signals": percent_lost(program, "libprof", "0.4", PROF_ENGINE="perf", PROF_HZ="1000"),
        "ring": percent_lost(program, "ring", "0.4", PROF_HZ="1000"),
        "lockstep": percent_lost(program, "libprof", "2", PROF_ENGINE="perf", PROF_HZ="100"),
    }, rounds=9)
    added = {name: percent - lost["nothing"] for name, percent in lost.items()}
    yield ratio_row("a sample through a ring buffer at 1,000 Hz, with the thread that reads it", 10 * added["ring"],
                    "through a signal", 10 * added["signals"], "µs", 1.25)
    yield Row("an event at 100 Hz with its timer, as a thread in lockstep has app-wide",
              f"{lost['lockstep']:.2f}% lost", f"unprofiled: {lost['nothing']:.2f}% lost", f"{added['lockstep']:.2f}%",
              "≤ 0.5%", added["lockstep"] <= 0.5)


def audit_cost(program: Path) -> Row:
    """bench/app can't see the interrupts of a perf event, which come whether its signal is blocked or not."""
    lost = interleaved({engine: percent_lost(program, "app-wide", "1", PROF_ENABLE="1", PROF_ENGINE=engine)
                        for engine in ("auto", "timer")}, rounds=7)
    return Row("the first second of an app-wide profile, which holds the audit", f"{lost['auto']:.2f}% lost",
               f"`engine=timer`: {lost['timer']:.2f}% lost", f"{10 * (lost['auto'] - lost['timer']):.1f} ms",
               "", None)


def default_overhead(program: Path) -> Row:
    lost = interleaved({"nothing": lambda: numbers(program, "nothing", "2")[1],
                        "libprof": lambda: numbers(program, "libprof", "5")[1]}, rounds=3)
    added = 100 * (lost["libprof"] - lost["nothing"])
    return Row("the defaults over a 5 s scope, with start and stop", f"{100 * lost['libprof']:.2f}% lost",
               f"unprofiled: {100 * lost['nothing']:.2f}% lost", f"{added:.2f}%", "≤ 1%", added <= 1)


def google_pprof_ms(program: Path) -> float:
    began = time.perf_counter()
    run("google-pprof", "--text", program, "gperftools.out")
    return 1000 * (time.perf_counter() - began)


def scope_costs(folder: Path) -> Iterator[Row]:
    run(folder / "interrupts", "gperftools", "0.2")
    peer, first, later = [], [], []
    for _ in range(3):
        peer.append(google_pprof_ms(folder / "interrupts"))
        time.sleep(1.5)  # the kernel turns its perf hooks off after a second, and the first scope pays to turn them on
        first_ns, later_ns = numbers(folder / "scopes", "empty")
        first.append(first_ns / 1e6)
        later.append(later_ns / 1e6)
    for what, times, limit in (("the first", first, 1 / 10), ("a later", later, 1 / 200)):
        yield ratio_row(f"{what} empty scope, to a finished file", statistics.median(times), "`google-pprof --text`",
                        statistics.median(peer), "ms", limit)
    a_pass, a_read = numbers(folder / "scopes", "passes")
    yield ratio_row("a further pass of a repeated scope", a_pass, "reading the thread's CPU clock", a_read, "ns", 10)


def scaling(program: Path) -> Iterator[Row]:
    def medians(*arguments: str) -> list[float]:
        return [statistics.median(column) for column in zip(*(numbers(program, *arguments) for _ in range(5)))]

    base_kib, base_ms = medians("400", "2", "500")
    for what, arguments, limit in (("10 times the run", ("400", "2", "5000"), 2),
                                   ("10 times the threads", ("400", "20", "500"), 2),
                                   ("10 times the stacks and the run", ("4000", "2", "5000"), 12)):
        kib, ms = medians(*arguments)
        yield Row(f"memory and stop time at {what}", f"{figure(kib)} KiB, {figure(ms)} ms",
                  f"400 stacks, 2 threads, 0.5 s: {figure(base_kib)} KiB, {figure(base_ms)} ms",
                  f"{kib / base_kib:.2g}×, {ms / base_ms:.2g}×", f"≤ {limit}×",
                  max(kib / base_kib, ms / base_ms) <= limit)


def measure(build: Path) -> Iterator[Row]:
    folder = build / "bench/sampler"
    yield from sample_costs(folder / "interrupts")
    yield from running_costs(folder / "interrupts")
    yield audit_cost(folder / "interrupts")
    yield default_overhead(folder / "interrupts")
    yield from scope_costs(folder)
    yield from scaling(folder / "scaling")
