"""Nothing that a signal handler can reach calls a function that is unsafe there.

hot_paths.py checks whole files. This follows calls through the machine code, for files that hold other code as well.

usage: handlers.py ARCHIVE SOURCE_FOLDER
"""

import re
import subprocess
import sys
from pathlib import Path

from hot_paths import SAFE, TOOLCHAIN, symbols

# POSIX lets the program call these from its own handlers, so our wrappers of them run there too.
WRAPPERS = re.compile(r"wrap_(_exit|_Exit|exec(l|le|v|ve|veat)|fexecve|_*(sig)?longjmp(_chk)?|kill|raise|signal"
                      r"|sigaction|sigprocmask|pthread_sigmask|sigaltstack|sigsuspend|pselect)$")
# In the sources: handlers, and the listeners that handlers and those wrappers call through pointers.
ENTRIES = re.compile(r"void (\w+)\(int \w+, siginfo_t \*\w+, void \*\w+\)\n|\.(?:has_work|number) = (\w+)"
                     r"|struct exec_listener \w+ = \{(.*?)\}|(?:signal_hooks|jumps)_listen\((\w+)\)")
# On POSIX's list of async-signal-safe functions, or a bare system call in glibc.
ALSO_SAFE = {
    "_setjmp", "close", "getppid", "kill", "nanosleep", "open", "open64", "poll", "pthread_self", "pthread_sigmask",
    "raise", "read", "sched_yield", "sigaction", "sigaddset", "sigaltstack", "sigdelset", "sigemptyset", "sigfillset",
    "sigismember", "sigpending", "sigprocmask", "strchr", "strncmp", "tgkill", "write", "_exit",
}
# Jumps back from a function's cold part, and calls through our own pointers.
NOT_CODE = re.compile(r"\.|prof_(overhead|transparent)$")
# Pairs of a caller and a callee that are not followed, for the reason given.
EXCEPTIONS = set()


def read_calls(archive):
    """Maps each (file, function) to the names that it calls or jumps to. This reads x86-64 code."""
    listing = subprocess.run(["objdump", "-dr", "--no-show-raw-insn", archive], check=True, capture_output=True,
                             text=True).stdout
    calls, starts, is_branch = {}, {}, False
    for line in listing.splitlines():
        if found := re.match(r"(\S+\.o): +file format", line):
            file = found[1]
        elif found := re.match(r"Disassembly of section (\S+):", line):
            section = found[1]
        elif found := re.match(r"(\w+) <([^>.]+)", line):  # gcc's .cold and .part pieces count as their function
            callees = calls.setdefault((file, found[2]), [])
            starts[file, section, int(found[1], 16)] = found[2]
        elif found := re.match(r"\s+\w+: R_\w+\s+(\S+?)([-+]0x\w+)?$", line):
            if is_branch:
                callees[-1] = (found[1], int(found[2] or "0", 16) + 4)
        elif found := re.match(r"\s+\w+:\t(call|j\w+)?[^<]*(?:<([^>.+]+))?", line):
            if is_branch := found[1] and found[2]:
                callees.append((found[2], 0))
    # A static function in another section is named by that section and an offset.
    return {(file, function): {starts.get((file, *callee), callee[0]) for callee in callees}
            for (file, function), callees in calls.items()}


def main():
    calls = read_calls(sys.argv[1])
    files = {name: file for file, name in symbols(sys.argv[1], "--defined-only", "--extern-only")}
    sources = "".join(path.read_text() for path in Path(sys.argv[2]).rglob("*.c"))
    entries = {name for groups in ENTRIES.findall(sources) for name in re.findall(r"(?<![.\w])\w+", "".join(groups))}
    paths = {key: key[1] for key in calls if key[1] in entries or WRAPPERS.match(key[1])}
    assert {"handle_sampling_signal", "wrap_execve", "on_jump", "save"} <= set(paths.values()), "entries are missing"

    allowed = SAFE | ALSO_SAFE | set(files)
    unsafe, waiting = {}, list(paths)
    for file, caller in waiting:
        for callee in sorted(calls[file, caller]):
            path = f"{paths[file, caller]} > {callee}"
            key = (file, callee) if (file, callee) in calls else (files.get(callee), callee)
            if key in paths or (caller, callee) in EXCEPTIONS:
                continue
            if key in calls:
                paths[key] = path
                waiting.append(key)
            elif not (callee in allowed or TOOLCHAIN.match(callee) or NOT_CODE.match(callee)):
                unsafe.setdefault(callee, path)
    sys.exit("\n".join(f"not safe in a signal handler: {path}" for path in unsafe.values()) or None)


main()
