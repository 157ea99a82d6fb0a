"""Measures libprof beside its peers, and prints the table that docs/performance.md quotes.

usage: run.py BUILD_FOLDER [TOPIC...]

A topic is a folder here whose measure.py has `measure(build: Path) -> Iterator[Row]`. It runs in an empty folder.
"""

from __future__ import annotations

import importlib
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

VERDICTS = {True: "met", False: "**short**", None: ""}


def print_topic(topic: str, build: Path) -> None:
    print(f"\n### {topic}\n\n| what | libprof | beside | result | goal | |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="prof-bench-") as folder:
        os.chdir(folder)
        for row in importlib.import_module(f"{topic}.measure").measure(build):
            print(f"| {row.what} | {row.ours} | {row.other} | {row.result} | {row.goal} | {VERDICTS[row.met]} |",
                  flush=True)
        os.chdir(build)


def main() -> None:
    topics = sorted(path.parent.name for path in Path(__file__).resolve().parent.glob("*/measure.py"))
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(topics):
        sys.exit(f"{__doc__}\nTopics: {', '.join(topics)}")
    build = Path(sys.argv[1]).resolve()
    os.environ.pop("DEBUGINFOD_URLS", None)  # or the command and its peers would measure the network
    for topic in sys.argv[2:] or topics:
        # In its own process: a child's peak memory starts at its parent's size, which another topic may have swollen.
        process = multiprocessing.Process(target=print_topic, args=(topic, build))
        process.start()
        process.join()
        if process.exitcode != 0:
            sys.exit(f"The topic {topic} failed")


if __name__ == "__main__":
    main()
