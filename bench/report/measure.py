"""`prof report` beside `go tool pprof -top`, on the same files."""

from __future__ import annotations

import os
import subprocess
import time
from pathlib import Path
from typing import Iterator

from table import Row, interleaved, ratio_row

OFFLINE_GO = {"GOPROXY": "off", "GOTOOLCHAIN": "local"}


class Contender:
    def __init__(self, *command: str | Path) -> None:
        self.command = command
        self.peak_mib = 0.0

    def seconds(self) -> float:
        began = time.perf_counter()
        with subprocess.Popen(self.command, env=os.environ | OFFLINE_GO, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise RuntimeError(f"{self.command[0]} ended with wait status {status}")
        self.peak_mib = max(self.peak_mib, usage.ru_maxrss / 1024)
        return time.perf_counter() - began


def make_profile(build: Path, stacks: int) -> Path:
    path = Path(f"{stacks}.pb.gz")
    with path.open("wb") as file:
        subprocess.run([build / "bench/report/stacks", str(stacks)], stdout=file, check=True)
    return path


def measure(build: Path) -> Iterator[Row]:
    small, large = make_profile(build, 100_000), make_profile(build, 1_000_000)
    ours, ours_large = (Contender(build / "cli/prof", "report", path) for path in (small, large))
    go = Contender("go", "tool", "pprof", "-top", small)
    seconds = interleaved({"ours": ours.seconds, "go": go.seconds, "large": ours_large.seconds}, rounds=3)

    peer = "go tool pprof -top"
    yield ratio_row("`prof report`, 100,000 stacks: time", seconds["ours"], peer, seconds["go"], "s", 0.5)
    yield ratio_row("`prof report`, 100,000 stacks: peak memory", ours.peak_mib, peer, go.peak_mib, "MiB", 0.5)

    # Ten times the stacks are also a fifth deeper, so the file holds about twelve times the frames.
    yield ratio_row("`prof report`, a million stacks: time", seconds["large"], "100,000", seconds["ours"], "s", 15)
    yield ratio_row("`prof report`, a million stacks: peak memory", ours_large.peak_mib, "100,000", ours.peak_mib,
                    "MiB", 15)
