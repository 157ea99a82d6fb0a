"""`prof attach` beside `perf record --call-graph dwarf`, and `prof merge` on very many files."""

from __future__ import annotations

import contextlib
import fcntl
import gzip
import os
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import Iterator, Sequence

from table import Row, interleaved, ratio_row, run

PERF = ["perf", "record", "--quiet", "--no-buildid-cache", "--no-buildid", "--call-graph", "dwarf", "-o", "perf.data"]
GOAL_POINTS = 3
CPUS = sorted(os.sched_getaffinity(0))


@contextlib.contextmanager
def running(command: Sequence[str | Path], cpu: int) -> Iterator[subprocess.Popen[bytes]]:
    """Ends it with SIGINT, on which both profilers write their files."""
    def prepare() -> None:
        os.sched_setaffinity(0, {cpu})
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0,
                          preexec_fn=prepare) as process:
        try:
            yield process
            if process.poll() is not None:
                raise RuntimeError(f"{command[0]} ended early, with {process.returncode}")
        finally:
            process.send_signal(signal.SIGINT)


@contextlib.contextmanager
def sampling(command: Sequence[str | Path]) -> Iterator[subprocess.Popen[bytes]]:
    with running(command, CPUS[0]) as profiler:
        while profiler.poll() is None and "perf_event" not in Path(f"/proc/{profiler.pid}/maps").read_text():
            time.sleep(0.01)
        time.sleep(0.2)
        yield profiler


def peak_mib(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def shares(stacks: list[tuple[list[str], int]]) -> dict[str, float]:
    """Of the functions that SQLite exports, which both tools name alike, with what they call."""
    totals: Counter[str] = Counter()
    for names, weight in stacks:
        totals.update(dict.fromkeys((name for name in names if re.fullmatch(r"sqlite3\w+", name)), weight))
    whole = sum(weight for _, weight in stacks)
    return {name: 100 * total / whole for name, total in totals.items()}


def shares_row(prof: Path, pid: str) -> Row:
    with sampling([prof, "attach", pid, "-o", "ours.folded"]), sampling([*PERF, "-F", "1009", "-p", pid]):
        time.sleep(5)
    lines = (line.rpartition(" ") for line in Path("ours.folded").read_text().splitlines())
    ours = shares([(stack.split(";"), int(weight)) for stack, _, weight in lines])
    script = run("perf", "script", "-i", "perf.data", "-F", "ip,sym", "--no-inline")
    peers = shares([(sample.split(), 1) for sample in script.strip().split("\n\n")])
    names = ours.keys() | peers.keys()
    points, name = max((abs(ours.get(name, 0) - peers.get(name, 0)), name) for name in names)
    return Row(f"the share that differs most, of {len(names)} functions of a running SQLite: {name}",
               f"{ours.get(name, 0):.1f}%", f"perf: {peers.get(name, 0):.1f}%", f"{points:.1f} points",
               f"≤ {GOAL_POINTS} points", points <= GOAL_POINTS)


def memory_row(prof: Path, pid: str) -> Row:
    with sampling([prof, "attach", pid, "--hz", "10000", "-o", "long.pb.gz"]) as profiler:
        time.sleep(3)
        early = peak_mib(profiler.pid)
        time.sleep(6)
        late = peak_mib(profiler.pid)
    return ratio_row("memory after 90,000 samples of SQLite", late, "after 30,000", early, "MiB", 1.1)


def cost_rows(prof: Path, program: Path) -> Iterator[Row]:
    with running([program], CPUS[-1]) as target:
        def paused(*command: str | Path) -> float:
            assert target.stdin and target.stdout
            with sampling([*command, str(target.pid)]) if command else contextlib.nullcontext():
                target.stdin.write(b"!")
                return float(target.stdout.readline())

        percent = interleaved({"nothing": paused,
                               "ours": lambda: paused(prof, "attach", "-o", "cost.pb.gz"),
                               "perf": lambda: paused(*PERF, "-p"),
                               "perf, slowed": lambda: paused(*PERF, "-F", "997", "-p")}, 3)
    ours, peer, slowed = (percent[name] - percent["nothing"] for name in ("ours", "perf", "perf, slowed"))
    yield ratio_row("time taken from the process, each at its default rate", ours, "perf", peer, "%", 1)
    yield ratio_row("the same, both at 997 Hz", ours, "perf", slowed, "%", None)


def merge_row(prof: Path) -> Row:
    """The files are copies of one process's, each with a key of its own."""
    def merge_mib(folder: str) -> float:
        """It is read when all has been added up, and the output waits for a reader."""
        with subprocess.Popen([prof, "merge", folder, "--format", "html"], stdout=subprocess.PIPE) as process:
            assert process.stdout
            fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, 4096)
            os.read(process.stdout.fileno(), 1)
            mib = peak_mib(process.pid)
            process.stdout.read()
        return mib

    run(prof, "run", "--hz", "2000", "-o", "one.pb.gz", "sh", "-c", "i=0; while [ $i -lt 5000 ]; do i=$((i + 1)); done")
    original = gzip.decompress(Path("one.pb.gz").read_bytes())
    key = re.findall(rb"\tkey=\d+", original)[0]
    for number in range(30_000):
        folder = Path("files", str(number // 5_000))
        if number % 5_000 == 0:
            folder.mkdir(parents=True)
        (folder / f"{number}.pprof").write_bytes(original.replace(key, b"\tkey=%0*d" % (len(key) - 5, number + 1)))
    few, began = merge_mib("files/0"), time.perf_counter()
    many = merge_mib("files")
    return ratio_row(f"memory to merge 30,000 processes' files, which takes {time.perf_counter() - began:.1f} s", many,
                     "5,000", few, "MiB", 1.5)


def measure(build: Path) -> Iterator[Row]:
    prof = build / "cli/prof"
    yield merge_row(prof)
    yield from cost_rows(prof, build / "bench/attach/pauses")
    with running([build / "bench/app/orders", "pairs", "1000000"], CPUS[-1]) as target:
        yield shares_row(prof, str(target.pid))
        yield memory_row(prof, str(target.pid))
