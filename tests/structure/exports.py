"""The shared library exports what the public headers declare, and the compiler's two hooks, and little else.

A released name keeps its version node, and a new name may not join a released node.

usage: exports.py LIBRARY STORED_ABI HEADER...
"""

import re
import subprocess
import sys
from pathlib import Path

HOOKS = {"__cyg_profile_func_enter", "__cyg_profile_func_exit"}
FOR_STATIC_COPIES = {"prof_preload_1", "prof_shared_entries_"}
MAX_STATIC_TLS = 512  # what glibc sets aside for a library that dlopen brings in


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def main():
    library, stored_abi, *headers = sys.argv[1:]
    text = "".join(Path(header).read_text() for header in headers)
    public = "".join(re.findall(r"visibility push\(default\)(.*?)visibility pop", text, re.S))
    public = re.sub(r"/\*.*?\*/", "", public, flags=re.S)
    declared = set(re.findall(r"\b(prof_\w+)\(", public) + re.findall(r"extern [^;(]*\b(prof_\w+);", public))
    listing = output("nm", "-D", "--defined-only", "--format=posix", library)
    exported = {line.split()[0] for line in listing.splitlines()}
    exported = {name for name in exported if not re.match(r"PROF_\d|__odr_asan|__(start|stop)_asan", name)}
    versions = dict(name.partition("@@")[::2] for name in exported)
    exported, expected = set(versions), declared | HOOKS | FOR_STATIC_COPIES
    assert exported == expected, f"not declared: {exported - expected}; not exported: {expected - exported}"

    entries = (Path(headers[0]).parent / "src/app/entries.h").read_text()
    missing = {name for name in declared if f"{name}(" in public} - set(re.findall(r"FUNCTION\((\w+)\)", entries))
    assert not missing, f"the static library lacks {missing}: append them to the list in src/app/entries.h"

    released = dict(re.findall(r"<elf-symbol name='(\w+)'(?: size='\d+')?(?: version='(\w+)')?",
                               Path(stored_abi).read_text()))
    assert released["prof_start"] == "PROF_1"
    for name, node in released.items():
        assert versions.get(name) == node, f"{name} was released in the node '{node}'"
    for name in exported - set(released):
        assert versions[name] not in released.values(), f"{name} is new, and needs a new node in src/libprof.map"

    tls = int(re.search(r"TLS(?: +\S+){4} +(0x\w+)", output("readelf", "-lW", library))[1], 16)
    assert tls <= MAX_STATIC_TLS, f"{tls} bytes of TLS may keep dlopen from loading the library"


main()
