"""Runs real programs plain and then profiled in each mode, and compares their output, files and exit status."""

import argparse
import difflib
import hashlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from real_programs import HOSTS

PROGRAMS = Path(__file__).resolve().parent / "programs"
MODES = {
    "default": [],
    "timer": ["--engine", "timer"],
    "itimer": ["--engine", "itimer"],
    "perf": ["--engine", "perf", "--hz", "2000"],
    "wall": ["--clock", "wall"],
    "interval": ["--interval", "50ms"],
    "heap": ["--collect", "time,heap,locks", "--heap-interval", "16KiB"],
    "probes": ["--probe", "*", "--latency", "true"],
}
# These lines are shown with a difference, but are not compared: our own messages, and a program's diagnostics.
COMMENTARY = ("prof: ", "## ")


@dataclass
class Run:
    behaviour: list
    commentary: list
    profiles: list
    seconds: float


def environment(built):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PROF_")}
    return kept | {"PROGRAMS": str(PROGRAMS), "BUILT": str(built), "LC_ALL": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1"}


def describe_files(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return [f"file {path.relative_to(folder)} {path.stat().st_mode:o} {hashlib.sha1(path.read_bytes()).hexdigest()}"
            for path in files]


def wait_for(process, seconds):
    """Also ends whatever the process left behind in its group."""
    try:
        return f"exit status {process.wait(seconds)}"
    except subprocess.TimeoutExpired:
        return "timed out"
    finally:
        try:
            os.killpg(process.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
        process.wait()


def run(host, built, profiler=None, timeout_s=300):
    with tempfile.TemporaryDirectory(prefix="prof-host-", ignore_cleanup_errors=True) as name:
        work, profiles, output = Path(name, "work"), Path(name, "profiles"), Path(name, "output")
        for folder in work, profiles:
            folder.mkdir()
            folder.chmod(0o777)  # some programs change their user
        Path(name).chmod(0o755)
        command = ["bash", "-ec", f"exec >>{output} 2>&1; set -o pipefail; {host.script}"]
        if profiler:
            command = [*profiler, *host.flags, "--dir", profiles, "--", *command]
        began = time.monotonic()
        output.touch()
        process = subprocess.Popen(command, cwd=work, env=environment(built), start_new_session=True,
                                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        ending = wait_for(process, timeout_s)
        lines = output.read_text(errors="backslashreplace").replace(name, "").splitlines()
        return Run([line for line in lines if not line.startswith(COMMENTARY)] + describe_files(work) + [ending],
                   [line for line in lines if line.startswith(COMMENTARY)],
                   [path.name for path in profiles.iterdir()], time.monotonic() - began)


def differences(host, plain, profiled):
    found = list(difflib.unified_diff(plain.behaviour, profiled.behaviour, "plain", "profiled", n=0, lineterm=""))
    if host.leaves and not any(name.startswith(host.leaves) for name in profiled.profiles):
        found.append(f"{host.leaves} left no profile, so it may not have been profiled")
    return found


def report(verdict, name, detail, lines=()):
    print("\n    ".join([f"{verdict:9} {name:28} {detail}", *(line[:200] for line in lines)]), flush=True)
    return verdict


def prepare(host, built):
    """The plain run, or a verdict if there is nothing to compare with."""
    if not shutil.which(host.needs):
        return report("skipped", host.name, f"{host.needs} is not installed")
    made = subprocess.run(["bash", "-ec", host.build], cwd=built, env=environment(built), capture_output=True,
                          text=True, check=False)
    if made.returncode:
        return report("failed", host.name, "can't be built", made.stderr.splitlines())
    plain = run(host, built)
    if plain.behaviour[-1] != "exit status 0":
        return report("failed", host.name, "does not work unprofiled", plain.commentary[-20:] + plain.behaviour[-20:])
    return plain


def compare(host, mode, built, preparing, prof):
    plain = preparing.result()
    if isinstance(plain, str):
        return plain
    if mode == "perf" and host.lists_descriptors:
        return report("skipped", f"{host.name}, {mode}", "it lists its descriptors, and would see the perf event")
    profiled = run(host, built, [prof, "run", *MODES[mode]], 30 + 10 * plain.seconds)
    found = differences(host, plain, profiled)
    return report("failed" if found else "passed", f"{host.name}, {mode}",
                  f"{profiled.seconds:.1f} s, plain {plain.seconds:.1f} s",
                  found and found[:30] + list(dict.fromkeys(profiled.commentary))[:30])


def has_perf_events(prof):
    return subprocess.run([prof, "doctor"], env=os.environ | {"PROF_ENGINE": "perf"}, capture_output=True,
                          check=False).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prof", type=lambda path: Path(path).resolve(), help="the prof command")
    parser.add_argument("names", nargs="*", metavar="NAME", help="only programs whose names start with this")
    parser.add_argument("--quick", action="store_true", help="only the programs that CI runs")
    parser.add_argument("--mode", action="append", choices=MODES, help="only this mode; may be repeated")
    parser.add_argument("--jobs", type=int, default=3 * os.cpu_count(), help="runs at a time; most of them sleep")
    arguments = parser.parse_intermixed_args()
    hosts = [host for host in HOSTS if host.name.startswith(tuple(arguments.names) or "")
             and (host.is_quick or not arguments.quick)]
    if not hosts:
        parser.error("the programs are " + ", ".join(host.name for host in HOSTS))

    modes, verdicts = arguments.mode or list(MODES), []
    if "perf" in modes and not has_perf_events(arguments.prof):
        modes.remove("perf")
        verdicts += [report("skipped", "perf", "this machine refuses perf events")] * len(hosts)
    with tempfile.TemporaryDirectory(prefix="prof-hosts-") as built, ThreadPoolExecutor(arguments.jobs) as pool:
        plain = [pool.submit(prepare, host, built) for host in hosts]
        jobs = [pool.submit(compare, host, mode, built, preparing, arguments.prof)
                for host, preparing in zip(hosts, plain) for mode in modes]
        verdicts += [job.result() for job in jobs]
    print(", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in ("passed", "failed", "skipped")))
    sys.exit("failed" in verdicts)


if __name__ == "__main__":
    main()
