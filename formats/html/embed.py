#!/usr/bin/env python3
"""Joins the files of page/ into one document, and writes it as the C arrays that page.h declares.

usage: embed.py OUTPUT.c FILE...
"""
import base64
import hashlib
import re
import sys
from pathlib import Path

IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./(\w+)\.js";$', re.MULTILINE)
EXPORT = re.compile(r"^export (?=(?:class|const|function) (\w+))", re.MULTILINE)
COMMENT = re.compile(r"(?s:/\*\*.*?\*/) ?|^ *//.*$", re.MULTILINE)


def bundle(files: dict[str, str], name: str, done: dict[str, str]) -> None:
    """Adds a module to `done`, after those it imports. Inline scripts can't import, so each becomes a closure."""
    if name in done:
        return
    source = files[f"{name}.js"]
    for _, dependency in IMPORT.findall(source):
        bundle(files, dependency, done)
    body = EXPORT.sub("", IMPORT.sub(r"const \1 = \2Module;", source))
    exports = ", ".join(EXPORT.findall(source))
    done[name] = f"const {name}Module = (() => {{\n{body}return {{ {exports} }};\n}})();\n"


def digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def document(files: dict[str, str]) -> str:
    modules: dict[str, str] = {}
    bundle(files, "main", modules)
    lines = COMMENT.sub("", "".join(modules.values())).splitlines()
    script = "".join(f"{line.strip()}\n" for line in lines if line.strip())
    style = files["style.css"]
    policy = (f"default-src 'none'; script-src {digest(script)}; style-src {digest(style)}; worker-src blob:; "
              "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'")
    return files["index.html"].replace("@POLICY@", policy).replace("@STYLE@", style).replace("@SCRIPT@", script)


def c_array(name: str, text: str) -> str:
    """Characters and not a string literal, which a pedantic compiler limits to 4,095 bytes."""
    lines = (",".join(f"'\\{byte:o}'" for byte in line) for line in (text + "\0").encode().splitlines(keepends=True))
    return f"const char {name}[] = {{\n" + ",\n".join(lines) + "\n};\n"


def main() -> None:
    output, *inputs = map(Path, sys.argv[1:])
    before, after = document({path.name: path.read_text(encoding="utf-8") for path in inputs}).split("@PROFILE@")
    arrays = c_array("page_before_profile", before) + c_array("page_after_profile", after)
    output.write_text('#include "formats/html/page.h"\n' + arrays, encoding="ascii")


if __name__ == "__main__":
    main()
