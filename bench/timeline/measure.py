"""Zones and labels beside two bare readings of the counter, `slow` on a server, and the timeline's sizes."""

from __future__ import annotations

import os
import re
import statistics
import subprocess
from pathlib import Path
from typing import Iterator

from table import Row, figure, interleaved, ratio_row, run

ROUNDS = 7
WARM_STRETCHES = 80  # of about 100 ms each, after which the rates have backed off
PAIRS = 40
GOAL_PERCENT = 2
GOAL_BYTES = 25


def block_rows(program: Path) -> Iterator[Row]:
    def block(kind: str, **variables: str) -> float:
        return int(run(program, kind, "3", **variables).split()[0]) / 1000

    ns = interleaved({
        "floor": lambda: block("floor"),
        "timeline": lambda: block("zone", PROF_TIMELINE="true"),
        "totals": lambda: block("zone"),
        "slow": lambda: block("zone", PROF_SLOW="20ms"),
        "idle": lambda: block("idle-zone"),
        "label": lambda: block("label"),
        "label-timeline": lambda: block("label", PROF_TIMELINE="true"),
    }, ROUNDS)
    for what, key, limit in [("a zone, with the timeline", "timeline", 1.25), ("without it", "totals", None),
                             ("with slow", "slow", None), ("with no session", "idle", None), ("a label", "label", 3),
                             ("with the timeline", "label-timeline", 3)]:
        yield ratio_row(what, ns[key], "the floor", ns["floor"], "ns", limit)
    few, many = (int(run(program, "zone", millions, PROF_SLOW="20us").split()[1]) for millions in ("10", "100"))
    yield ratio_row("peak memory after 100 million zones, with slow", many, "10 million", few, "KiB", 1.05)


class Server:
    def __init__(self, program: Path, steps: str, **variables: str) -> None:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PROF_")}
        self.process = subprocess.Popen([str(program), steps], env=inherited | variables, stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, bufsize=0)

    def stretch_ns(self) -> int:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(b"\n")
        return int(self.process.stdout.readline())

    def stop(self) -> None:
        self.process.communicate()
        if self.process.returncode != 0:
            raise RuntimeError(f"the server ended with {self.process.returncode}")


def server_row(program: Path, what: str, engine: str, goal: float | None) -> Row:
    """Two servers take turns, so that the machine's drift falls on both."""
    steps = run(program).strip()
    plain = Server(program, steps)
    watched = Server(program, steps, PROF_ENABLE="1", PROF_SLOW="20ms", PROF_ENGINE=engine, PROF_OUTPUT="s.prof")
    for _ in range(WARM_STRETCHES):
        watched.stretch_ns()
    added = [100 * (watched.stretch_ns() / plain.stretch_ns() - 1) for _ in range(PAIRS)]
    plain.stop()
    watched.stop()
    if not re.search(r"Slow blocks: \d+.*label route=", Path("s.prof").read_text(), re.S):
        raise RuntimeError("the server's stutters were not found")
    mean, error = statistics.mean(added), statistics.stdev(added) / PAIRS ** 0.5
    return Row(what, f"{mean:.2f} ± {error:.2f}%", "", f"{mean:.2f}%", f"≤ {goal}%" if goal else "",
               mean <= goal if goal else None)


def size_row(build: Path) -> Row:
    run(build / "bench/timeline/calls", "calls.pb.gz", PROF_TIMELINE="true")
    run(build / "cli/prof", "convert", "calls.pb.gz", "--output", "calls.pftrace")
    found = re.search(r"Timeline +([\d,]+) events", run(build / "cli/prof", "report", "calls.pb.gz"))
    assert found
    each, stored = (Path(name).stat().st_size / int(found[1].replace(",", ""))
                    for name in ("calls.pftrace", "calls.pb.gz"))
    return Row("a traced call in the Perfetto file", f"{figure(each)} bytes", f"in pprof: {figure(stored)} bytes",
               f"{figure(each)} bytes", f"≤ {GOAL_BYTES} bytes", each <= GOAL_BYTES)


def measure(build: Path) -> Iterator[Row]:
    folder = build / "bench/timeline"
    yield from block_rows(folder / "blocks")
    yield server_row(folder / "server", "CPU time that slow=20ms adds to a server of 4 threads, whose requests are "
                     "100 µs labels", "auto", GOAL_PERCENT)
    yield server_row(folder / "server", "with engine=timer, so that no perf event checks the ticks", "timer", None)
    yield size_row(build)
