"""The memory that naming takes where debug information is large: Debian's librados2-dbg, 300 MB unpacked."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterator

from table import Row, figure, ratio_row, run

RETAINED_MB_MAX = 32


def megabytes(output: str) -> list[float]:
    return [int(kib) * 1024 / 1e6 for kib in output.split()]


def debug_files(program: Path) -> Iterator[str]:
    for library in re.findall(r"lib(?:rados|ceph-common)\S* => (\S+)", run("ldd", program)):
        build_id = re.findall(r"Build ID: (\w+)", run("readelf", "-n", library))[0]
        yield f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"


def measure(build: Path) -> Iterator[Row]:
    ceph, prof = build / "bench/symbols/ceph", build / "cli/prof"
    _, unprofiled = megabytes(run(ceph))
    peak, resident = megabytes(run(prof, "run", "--interval", "1s", "--format", "folded", "--dir", "periods", ceph))
    if not any("__gnu_cxx::new_allocator" in text or "std::allocator_traits" in text
               for text in map(Path.read_text, Path("periods").iterdir())):
        raise RuntimeError("The profiles lack the inlined functions of librados")
    unpacked, = megabytes(run(build / "bench/symbols/unpack", *debug_files(ceph)))
    yield ratio_row("peak memory of a program that uses librados, with its debug package", peak,
                    "libdw opening that package", unpacked, "MB", 0.25)
    yield Row("resident between periods", f"{figure(resident)} MB", f"unprofiled: {figure(unprofiled)} MB",
              f"+{figure(resident - unprofiled)} MB", f"≤ {RETAINED_MB_MAX} MB",
              resident - unprofiled <= RETAINED_MB_MAX)
