"""The docs' programs build and run, their config files are accepted, and their links lead somewhere.

usage: examples.py COMPILER LIBRARY COMMAND
"""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMPILER = sys.argv[1]
LIBRARY, COMMAND = (Path(path).resolve() for path in sys.argv[2:4])
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PROF_")}


def blocks(language):
    return [(page, text) for page in PAGES
            for text in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Docs(unittest.TestCase):
    def run_in(self, folder, *command):
        done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def test_programs(self):
        programs = [(page, text) for page, text in blocks("c") if re.search(r"\bmain\(|PROF_BENCH_MAIN", text)]
        self.assertGreater(len(programs), 5)
        for page, text in programs:
            with self.subTest(page.name), tempfile.TemporaryDirectory() as folder:
                flags = [LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}"]
                if "<check.h>" in text:
                    flags += self.run_in(folder, "pkg-config", "--cflags", "--libs", "check").split()
                if re.search("PROF_MODE_(TRACE|COUNT)", text) or page.name == "tracing.md":
                    flags.append("-finstrument-functions")
                Path(folder, "example.c").write_text(text)
                self.run_in(folder, COMPILER, "-O2", "-g", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}", "example.c",
                            *flags, "-lm")
                self.run_in(folder, "./a.out")
                for output in re.findall(r'PROFILE_SCOPE\("([\w.]+)"', text):
                    self.assertGreater(Path(folder, output).stat().st_size, 0)

    def test_config_files(self):
        configs = [(page, text) for page, text in blocks("ini") if "[prof]" in text]
        self.assertGreater(len(configs), 1)
        for page, text in configs:
            with self.subTest(page.name), tempfile.TemporaryDirectory() as folder:
                # Those files are on the reader's machine.
                Path(folder, "secret").write_text("user:password\n")
                text = re.sub(r"^dir *=.*", "dir = .", text, flags=re.M)
                text = re.sub(r"^credentials_file *=.*", "credentials_file = secret", text, flags=re.M)
                Path(folder, "prof.conf").write_text(text)
                self.assertIn("prof.conf:", self.run_in(folder, COMMAND, "doctor", "--config", "prof.conf"))

    def test_every_interposed_function_and_thread_is_named(self):
        sources = "".join(path.read_text() for path in ROOT.glob("src/**/*.c"))
        functions = set(re.findall(r"INTERPOSER\((?!__|mi_|function\))(\w+)", sources))
        threads = set(re.findall(r'"(prof-[a-z]+)"', sources))
        self.assertLessEqual({"malloc", "prof-writer"}, functions | threads)
        for names, page in (functions, "interposition.md"), (threads, "architecture.md"):
            self.assertEqual(names - set(re.findall(r"[\w-]+", (ROOT / "docs" / page).read_text())), set(), page)

    def test_links(self):
        linked = set()
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = (page.parent / path).resolve() if path else page
                self.assertTrue(target.exists(), f"{page.name} links to {path}")
                self.assertTrue(not anchor or anchor in anchors(target), f"{page.name} links to {path}#{anchor}")
                linked |= {target} if page == PAGES[0] else set()
        self.assertEqual(set(PAGES[1:]) - linked, set(), "the README lists every page")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
