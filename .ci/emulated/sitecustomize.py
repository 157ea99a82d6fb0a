"""On PYTHONPATH, this has Python's tests start aarch64 programs in the emulator."""

import os
import shutil
import subprocess
from typing import Any

EMULATOR = shutil.which("qemu-aarch64")
ELF_MAGIC = b"\x7fELF"
EM_AARCH64 = b"\xb7\0"


def is_aarch64(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            header = file.read(20)
    except OSError:
        return False
    return header.startswith(ELF_MAGIC) and header.endswith(EM_AARCH64)


def start(self: Any, args: Any, *rest: Any, **options: Any) -> None:
    if isinstance(args, (list, tuple)) and is_aarch64(os.path.join(options.get("cwd") or "", args[0])):
        variables = dict(os.environ if options.get("env") is None else options["env"])
        preload = ["-E", "LD_PRELOAD=" + variables.pop("LD_PRELOAD")] if "LD_PRELOAD" in variables else []
        args = [EMULATOR, "-L", os.environ["QEMU_LD_PREFIX"], "-cpu", os.environ["QEMU_CPU"], *preload, *args]
        options["env"] = variables
    start_natively(self, args, *rest, **options)


start_natively = subprocess.Popen.__init__
setattr(subprocess.Popen, "__init__", start)
