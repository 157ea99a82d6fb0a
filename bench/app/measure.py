"""What the app-wide defaults cost a busy SQLite, beside gperftools.

The contenders run on one CPU and pass a baton every few milliseconds, so a noisy spell falls on all of them alike.
What remains is the luck of each process's memory layout, which many rounds average out.
A profiler's threads wake by the wall clock, so their cost comes from a run that has the CPU to itself.
"""

from __future__ import annotations

import os
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Mapping

from table import Row

ROUNDS = 32
TURNS = 300
LONG_TURNS = 4000
GOAL_PERCENT = 0.5


@dataclass
class Contender:
    variables: Mapping[str, str]
    threaded: bool = False


@dataclass
class CpuTime:
    """In seconds."""
    turns: float
    other_threads: float
    start_and_exit: float


def start(program: Path, turns: int, contender: Contender, baton_in: int, baton_out: int) -> subprocess.Popen[bytes]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PROF_")}
    return subprocess.Popen([str(program), str(turns), *(["threaded"] if contender.threaded else [])],
                            env={**inherited, **contender.variables}, stdin=baton_in, stdout=baton_out,
                            stderr=subprocess.PIPE,
                            preexec_fn=lambda: os.sched_setaffinity(0, {max(os.sched_getaffinity(0))}))


def finish(process: subprocess.Popen[bytes]) -> CpuTime:
    assert process.stderr
    with process.stderr:
        said = process.stderr.read()
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode != 0 or not said[:1].isdigit():
        raise RuntimeError(f"orders ended with {process.returncode}: {said!r}")
    own, everyone = (int(word) / 1e9 for word in said.split()[:2])
    return CpuTime(own, everyone - own, usage.ru_utime + usage.ru_stime - everyone)


def relay(program: Path, turns: int, contenders: Mapping[str, Contender]) -> dict[str, CpuTime]:
    pipes = [os.pipe() for _ in contenders]
    processes = {name: start(program, turns, contender, pipes[index - 1][0], pipes[index][1])
                 for index, (name, contender) in enumerate(contenders.items())}
    os.write(pipes[-1][1], b"!")
    for _, writing_end in pipes:
        os.close(writing_end)
    times = {name: finish(process) for name, process in processes.items()}
    for reading_end, _ in pipes:
        os.close(reading_end)
    return times


def added_percent(rounds: list[dict[str, CpuTime]], name: str, base: str) -> tuple[float, float]:
    """The mean, and its standard error."""
    added = [100 * (times[name].turns / times[base].turns - 1) for times in rounds]
    return statistics.mean(added), statistics.stdev(added) / len(added) ** 0.5


def measure(build: Path) -> Iterator[Row]:
    program = build / "bench/app/orders"
    contenders = {
        "plain": Contender({}),
        "threaded": Contender({}, threaded=True),
        "libprof": Contender({"LD_PRELOAD": str(build / "app/preload/libprof-preload.so"), "PROF_ENABLE": "1"}),
        "gperftools": Contender({"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": "gperftools.out"}),
    }
    rounds = [relay(program, TURNS, contenders) for _ in range(ROUNDS)]
    unprofiled = statistics.median(times["plain"].start_and_exit for times in rounds)
    ours, peer = (relay(program, LONG_TURNS, {name: contenders[name]})[name] for name in ("libprof", "gperftools"))
    if not list(Path().glob("orders.*.pb.gz")) or not Path("gperftools.out").exists():
        raise RuntimeError("a profiler wrote no file")

    def ends_percent(times: CpuTime) -> float:
        return 100 * (times.start_and_exit - unprofiled) / times.turns

    yield Row(f"start and final write, in a run of {ours.turns:.0f} s",
              f"{1000 * (ours.start_and_exit - unprofiled):.1f} ms",
              f"gperftools, without names: {1000 * (peer.start_and_exit - unprofiled):.1f} ms",
              f"{ends_percent(ours):.2f}%", "", None)
    threads_percent = 100 * ours.other_threads / ours.turns
    yield Row("the profiler's own threads", f"{1000 * ours.other_threads:.1f} ms", "", f"{threads_percent:.2f}%", "",
              None)
    peer_added, peer_error = added_percent(rounds, "gperftools", "plain")
    for what, base in ("a program that has threads", "threaded"), ("a program with one thread", "plain"):
        added, error = added_percent(rounds, "libprof", base)
        total = added + threads_percent + ends_percent(ours)
        yield Row(f"CPU time added to SQLite in {what}, with start and final write", f"{total:.2f} ± {error:.2f}%",
                  f"gperftools: {peer_added + ends_percent(peer):.2f} ± {peer_error:.2f}%", f"{total:.2f}%",
                  f"≤ {GOAL_PERCENT}%", total <= GOAL_PERCENT)
    added, error = added_percent(rounds, "threaded", "plain")
    yield Row("of that, glibc's atomic locks once any second thread has existed", f"{added:.2f} ± {error:.2f}%", "",
              f"{added:.2f}%", "", None)
