"""How soon the page opens and answers in headless Chromium, and how large it gets. It needs Node and `npm ci`."""

from __future__ import annotations

import json
import random
from pathlib import Path
from typing import Iterator, Mapping

from table import Row, figure, run

STACKS = 100_000
EVENTS = 1_000_000
PERIODS = 24
MOST_MEGABYTES = 15


def folded_stacks() -> str:
    """Each stack keeps the start of an earlier one and adds ten frames: about a million nodes in all."""
    chance = random.Random(1)
    stacks = [["main"]]
    while len(stacks) < STACKS:
        earlier = chance.choice(stacks)
        start = earlier[:chance.randint(1, len(earlier))]
        stacks.append(start + [f"function_{chance.randrange(5000)}" for _ in range(10)])
    return "".join(f"{';'.join(stack)} {chance.randint(1, 10_000)}\n" for stack in stacks)


def time_rows(page: str, what: str, goals_ms: Mapping[str, int | None]) -> Iterator[Row]:
    times = json.loads(run("node", Path(__file__).with_name("use.mjs"), page, *goals_ms))
    for action, goal in goals_ms.items():
        yield Row(f"{action}, {what}", f"{figure(times[action])} ms", "", "",
                  f"≤ {goal:,} ms" if goal else "", times[action] <= goal if goal else None)


def measure(build: Path) -> Iterator[Row]:
    prof, server = build / "cli/prof", build / "bench/page/page-server"
    Path("large.folded").write_text(folded_stacks())
    run(prof, "convert", "large.folded", "--output", "large.html")
    yield from time_rows("large.html", f"{STACKS:,} stacks",
                         {"open": 2000, "zoom": 100, "invert": None, "search": None})

    run(server, "1", "30", str(EVENTS), "2000")
    run(prof, "convert", "period-0.pb.gz", "--output", "events.html")
    yield from time_rows("events.html", "a million events",
                         {"open": 2000, "zoom the lanes": 100, "choose a range": 100, "choose a slow block": 100})

    run(server, str(PERIODS), str(86_400 // PERIODS), "100000", "50000")
    run(prof, "merge", *sorted(Path().glob("period-*.pb.gz")), "--output", "day.html")
    megabytes = Path("day.html").stat().st_size / 1e6
    yield Row("a day of merged periods: 2.4 million events, 8 threads and 50,000 stacks", f"{figure(megabytes)} MB",
              "", "", f"≤ {MOST_MEGABYTES} MB", megabytes <= MOST_MEGABYTES)
