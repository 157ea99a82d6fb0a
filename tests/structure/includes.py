"""Includes point one way, as docs/architecture.md lays out.

usage: includes.py SOURCE_FOLDER
"""

import re
import sys
from pathlib import Path

HOST = {"runtime", "unwind", "interpose", "process"}
RECORDING = HOST | {"collectors"}
WRITING = {"model", "formats", "exporters"}
USES = {
    "base": set(),
    "runtime": set(),
    "model": {"base"},
    "unwind": {"runtime"},
    "interpose": {"base", "runtime"},
    "process": {"base", "runtime", "interpose"},
    "collectors": {"base"} | HOST,
    "symbols": {"base", "runtime", "unwind", "model"},
    "formats": {"base", "model"},
    "exporters": {"base", "runtime", "process", "model", "formats"},
    "options": {"base", "model", "formats", "collectors"},
    "session": {"base", "options", "symbols"} | RECORDING | WRITING,
    "app": {"base", "session", "options"} | RECORDING | WRITING,
    "testing": {"base", "options", "session", "symbols"} | RECORDING | WRITING,
}


def main():
    root = Path(sys.argv[1])
    checked, wrong = 0, []
    for folder, allowed in USES.items():
        for source in (root / ("." if folder == "formats" else "src") / folder).rglob("*.[ch]"):
            for used in re.findall(r'^#\s*include "(\w+)/', source.read_text(), re.M):
                checked += 1
                if used != folder and used not in allowed:
                    wrong.append(f"{source.relative_to(root)} includes from {used}/")
    assert checked > 100, "the sources were not found"
    sys.exit("\n".join(wrong) or None)


main()
