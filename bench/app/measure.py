"""What the app-wide defaults cost a busy SQLite, beside gperftools.

Two runs of one program differ by more than the goal, through the luck of their memory layouts. So one process is
compared with itself: it blocks the profiler's signal for half of its stretches of work.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator, Mapping

from table import Row, ratio_row
from table import run as output_of

RUNS = 3
PAIRS = 600
GOAL_PERCENT = 0.5

# A pair that differs by more has met something other than the profiler.
LARGEST_DIFFERENCE = 0.1


@dataclass
class Output:
    lines: list[list[float]]
    cpu_ns: float


def start(program: Path, *arguments: str, variables: Mapping[str, str] | None = None, baton_in: int | None = None,
          baton_out: int | None = None) -> subprocess.Popen[bytes]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PROF_")}
    return subprocess.Popen([str(program), *arguments], env={**inherited, **(variables or {})}, stdin=baton_in,
                            stdout=baton_out, stderr=subprocess.PIPE,
                            preexec_fn=lambda: os.sched_setaffinity(0, {max(os.sched_getaffinity(0))}))


def finish(process: subprocess.Popen[bytes]) -> Output:
    assert process.stderr
    with process.stderr:
        said = process.stderr.read()
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode != 0:
        raise RuntimeError(f"orders ended with {process.returncode}: {said[-2000:]!r}")
    lines = [[float(word) for word in line.split()] for line in said.splitlines() if not line.startswith(b"PROFILE")]
    return Output(lines, 1e9 * (usage.ru_utime + usage.ru_stime))


@dataclass
class Cost:
    """In percent."""
    sampling: float
    error: float
    threads: float
    ends: float

    def total(self) -> float:
        return self.sampling + self.threads + self.ends

    def __str__(self) -> str:
        return f"{self.total():.2f} ± {self.error:.2f}%"


def ends_ns(run: Output) -> float:
    return run.cpu_ns - run.lines[-1][1]


def cost_of(runs: list[Output], unprofiled_ends_ns: float) -> Cost:
    pairs = [pair for run in runs for pair in run.lines[:-1]]
    added = [100 * max(-LARGEST_DIFFERENCE, min(2 * (let_in - blocked) / (let_in + blocked), LARGEST_DIFFERENCE))
             for let_in, blocked in pairs]
    profiled_ns = sum(let_in for let_in, _ in pairs)
    return Cost(sampling=statistics.mean(added), error=statistics.stdev(added) / len(added) ** 0.5,
                threads=100 * sum(run.lines[-1][0] for run in runs) / sum(run.lines[-1][1] for run in runs),
                ends=100 * sum(ends_ns(run) - unprofiled_ends_ns for run in runs) / profiled_ns)


def second_thread_percent(program: Path) -> float:
    """This can't be turned off again, so two processes on one CPU pass a baton every few milliseconds."""
    pipes = [os.pipe(), os.pipe()]
    processes = [start(program, kind, "200", baton_in=pipes[index - 1][0], baton_out=pipes[index][1])
                 for index, kind in enumerate(["plain", "threaded"])]
    os.write(pipes[-1][1], b"!")
    plain, threaded = (finish(process).lines[0][0] for process in processes)
    for end in (*pipes[0], *pipes[1]):
        os.close(end)
    return 100 * (threaded / plain - 1)


def settled_row(ours: list[Output], peer: list[Output], unprofiled_ends_ns: float) -> Row:
    """What a service that runs for long pays: the second half of each run, when the rate has backed off."""
    def settled(runs: list[Output]) -> Cost:
        halves = [Output(run.lines[PAIRS // 2:], run.cpu_ns) for run in runs]
        return replace(cost_of(halves, unprofiled_ends_ns), ends=0)

    return Row("the run's second half, without start and write", str(settled(ours)),
               f"gperftools: {settled(peer)}", "", "", None)


def brief_process_rows(build: Path) -> Iterator[Row]:
    """The best of several rounds, since only other work on the machine makes one slower."""
    def milliseconds(command: list[str]) -> float:
        began = time.perf_counter()
        subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
        return 1e3 * (time.perf_counter() - began)

    profiler = [str(build / "cli/prof"), "run", "--min-duration", "1s", "--"]
    for shell, limit in ("sh", 2.0), ("bash", None):
        loop = [shell, "-c", "i=0; while [ $i -lt 300 ]; do /bin/true; i=$((i + 1)); done"]
        rounds = [(milliseconds(profiler + loop), milliseconds(loop)) for _ in range(7)]
        ours, plain = min(pair[0] for pair in rounds), min(pair[1] for pair in rounds)
        yield ratio_row(f"300 runs of /bin/true from {shell}, under `prof run --min-duration 1s`", ours, "unprofiled",
                        plain, "ms", limit)


def measure(build: Path) -> Iterator[Row]:
    program = build / "bench/app/orders"
    contenders = [{"LD_PRELOAD": str(build / "libprof-preload.so"), "PROF_ENABLE": "1"},
                  {"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": "gperftools.out"}]
    rounds = [[finish(start(program, "pairs", str(PAIRS), variables=variables)) for variables in contenders]
              for _ in range(RUNS)]
    if not list(Path().glob("orders.*.pb.gz")) or not Path("gperftools.out").exists():
        raise RuntimeError("a profiler wrote no file")
    for profile in Path().glob("orders.*.pb.gz"):
        if "perf events" in output_of(build / "cli/prof", "report", profile).partition("Samples")[0]:
            raise RuntimeError("a perf event sampled the program, and blocking signals does not show what that costs")
    unprofiled = statistics.median(ends_ns(finish(start(program, "pairs", "1"))) for _ in range(5))
    ours, peer = (cost_of(list(runs), unprofiled) for runs in zip(*rounds))

    seconds = sum(let_in for let_in, _ in rounds[0][0].lines[:-1]) / 1e9
    yield Row(f"CPU time added to {seconds:.0f} s of SQLite, in a program that has threads", str(ours),
              f"gperftools: {peer}", f"{ours.total():.2f}%", f"≤ {GOAL_PERCENT}%", ours.total() <= GOAL_PERCENT)
    yield Row("of that, the start and the final write", f"{ours.ends:.2f}%",
              f"gperftools, without names: {peer.ends:.2f}%", "", "", None)
    yield settled_row([runs[0] for runs in rounds], [runs[1] for runs in rounds], unprofiled)
    locks = [second_thread_percent(program) for _ in range(16)]
    total = ours.total() + statistics.mean(locks)
    error = (ours.error ** 2 + statistics.variance(locks) / len(locks)) ** 0.5
    yield Row("the whole run in a program with one thread, where ours makes glibc's locks atomic",
              f"{total:.2f} ± {error:.2f}%", f"gperftools: {peer}", f"{total:.2f}%", f"≤ {GOAL_PERCENT}%",
              total <= GOAL_PERCENT)
    yield from brief_process_rows(build)
