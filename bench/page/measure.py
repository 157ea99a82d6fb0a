"""How soon the page opens and zooms in headless Chromium. It needs Node and `npm ci`."""

from __future__ import annotations

import json
import random
from pathlib import Path
from typing import Iterator

from table import Row, figure, run

STACKS = 100_000
GOALS_MS = {"open": 2000, "zoom": 100, "invert": None, "search": None}


def folded_stacks() -> str:
    """Each stack keeps the start of an earlier one and adds ten frames: about a million nodes in all."""
    chance = random.Random(1)
    stacks = [["main"]]
    while len(stacks) < STACKS:
        earlier = chance.choice(stacks)
        start = earlier[:chance.randint(1, len(earlier))]
        stacks.append(start + [f"function_{chance.randrange(5000)}" for _ in range(10)])
    return "".join(f"{';'.join(stack)} {chance.randint(1, 10_000)}\n" for stack in stacks)


def measure(build: Path) -> Iterator[Row]:
    Path("large.folded").write_text(folded_stacks())
    run(build / "cli/prof", "convert", "large.folded", "--output", "large.html")
    times = json.loads(run("node", Path(__file__).with_name("use.mjs"), "large.html"))
    for action, goal in GOALS_MS.items():
        yield Row(f"{action}, {STACKS:,} stacks", f"{figure(times[action])} ms", "", "",
                  f"≤ {goal:,} ms" if goal else "", times[action] <= goal if goal else None)
