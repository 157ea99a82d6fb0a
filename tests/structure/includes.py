"""Includes point one way, as docs/architecture.md lays out.

usage: includes.py SOURCE_FOLDER
"""

import re
import sys
from pathlib import Path

HOST = {"runtime", "unwind", "interpose", "imports", "process"}
RECORDING = HOST | {"collectors"}
WRITING = {"model", "formats", "exporters"}
USES = {
    "base": {"runtime"},
    "runtime": set(),
    "model": {"base", "runtime"},
    "unwind": {"runtime"},
    "interpose": {"base", "runtime"},
    "imports": {"base", "runtime", "interpose"},
    "process": {"base", "runtime", "interpose", "imports"},
    "collectors": {"base"} | HOST,
    "symbols": {"base", "imports", "runtime", "unwind", "process", "model"},
    "formats": {"base", "imports", "model"},
    "exporters": {"base", "imports", "runtime", "process", "model", "formats"},
    "options": {"base", "model", "formats", "collectors"},
    "session": {"base", "options", "symbols"} | RECORDING | WRITING,
    "app": {"base", "session", "options"} | RECORDING | WRITING,
    "testing": {"base", "options", "session", "symbols"} | RECORDING | WRITING,
}

# Outside its folder, only collectors/table.h names a collector. These headers drive none.
OPEN_HEADERS = {
    "collectors/sampler/engines.h": {"options"},  # the words of the option `engine`
    "collectors/tracer/cpu.h": {"testing"},  # these two look for hooks in machine code
    "collectors/tracer/tracer.h": {"testing"},
}


def named_collectors(root):
    names = [path.name for path in (root / "src/collectors").iterdir() if path.is_dir()]
    assert len(names) >= 5, "the collectors were not found"
    for source in [root / "prof.c", *(root / "src").rglob("*.[ch]")]:
        place, text = source.relative_to(root), source.read_text()
        for name in names:
            if place.parts[:3] == ("src", "collectors", name):
                continue
            for header in re.findall(rf'^#\s*include "(collectors/{name}/.*)"', text, re.M):
                if place.parent.name not in OPEN_HEADERS.get(header, ()):
                    yield f"{place} includes {header}"
            if re.search(rf"\b{name}_collector\b", text):
                yield f"{place} names the {name} collector"


def main():
    root = Path(sys.argv[1])
    checked, wrong = 0, list(named_collectors(root))
    for folder, allowed in USES.items():
        for source in (root / ("." if folder == "formats" else "src") / folder).rglob("*.[ch]"):
            # Any folder may use base/utf8.h, which calls nothing.
            for used in re.findall(r'^#\s*include "(?!base/utf8\.h)(\w+)/', source.read_text(), re.M):
                checked += 1
                if used != folder and used not in allowed:
                    wrong.append(f"{source.relative_to(root)} includes from {used}/")
    assert checked > 100, "the sources were not found"
    sys.exit("\n".join(wrong) or None)


main()
