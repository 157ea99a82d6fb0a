"""Real readers open what today's writers make of a stored profile. The expected figures come from its dump.

usage: readers.py PROF [CLASS]
"""

import collections
import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROF = Path(sys.argv.pop(1)).resolve()
STORED = HERE / "samples/libprof-1.pb.gz"
TYPES = ["wall", "samples", "calls", "alloc_space", "alloc_objects", "inuse_space", "inuse_objects", "delay",
         "contentions"]

Sample = collections.namedtuple("Sample", "values context frames")
Frame = collections.namedtuple("Frame", "name file module line inlined")


def read_dump():
    for line in STORED.with_name("libprof-1.dump").read_text(encoding="utf-8").splitlines():
        if line.startswith("sample "):
            values, context, *frames = line.split("\t")
            fields = [re.fullmatch(r"(.*) \{(.*):\d+ (.*)\} (\d+)( inlined)?", frame).groups() for frame in frames]
            yield Sample(dict(zip(TYPES, map(int, values.split()[1:]))), context, [Frame(*each) for each in fields])


SAMPLES = list(read_dump())


def expected_costs(sample_type, key=lambda frame: frame.name, keeps=lambda sample: True, shown=lambda frames: frames):
    """{key: (self, total)}"""
    own, total = collections.Counter(), collections.Counter()
    for sample in filter(keeps, SAMPLES):
        keys = [key(frame) for frame in shown(sample.frames)]
        own[keys[0]] += sample.values[sample_type]
        total.update(dict.fromkeys(keys, sample.values[sample_type]))
    return {each: (own[each], total[each]) for each in total if total[each]}


def outermost_of_locations(frames):
    """A location has one module, so a frame that claims to be inlined into another module's stands alone."""
    callers = [caller.module for caller in frames[1:]] + [None]
    return [frame for frame, module in zip(frames, callers) if not frame.inlined or frame.module != module]


class ReaderCase(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def run_tool(self, *command):
        offline = {"GOPROXY": "off", "GOTOOLCHAIN": "local", "PPROF_TMPDIR": str(self.folder)}
        done = subprocess.run(command, cwd=self.folder, env=os.environ | offline, capture_output=True, encoding="utf-8")
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout

    def convert(self, name, *flags, source=STORED):
        self.run_tool(PROF, "convert", source, "--output", name, *flags)
        return name


class Go(ReaderCase):
    def pprof(self, *arguments):
        return self.run_tool("go", "tool", "pprof", *arguments)

    def top(self, *arguments, unit="ns"):
        text = self.pprof("-top", "-nodefraction=0", f"-unit={unit}", *arguments)
        rows = re.findall(r"^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+%  (.*?)(?: \((?:partial-)?inline\))?$", text, re.M)
        return {name: (int(own), int(total)) for own, total, name in rows if total != "0"}

    def test_every_metric_agrees(self):
        file = self.convert("all.pb.gz")
        for name in TYPES:
            with self.subTest(name):
                unit = "B" if name.endswith("space") else "ns" if name in ("wall", "delay") else "count"
                self.assertEqual(self.top(f"-sample_index={name}", file, unit=unit), expected_costs(name))

    def test_the_default_metric_is_shown(self):
        self.assertEqual(self.top(self.convert("locks.pb.gz", "--metric", "lock_wait")), expected_costs("delay"))

    def test_lines_agree(self):
        def place(frame):
            return f"{frame.name} {frame.file}:{frame.line}" if frame.file else frame.name
        self.assertEqual(self.top("-lines", self.convert("all.pb.gz")), expected_costs("wall", key=place))

    def test_inlined_frames_can_be_folded_away(self):
        expected = expected_costs("wall", shown=outermost_of_locations)
        self.assertEqual(self.top("-noinlines", self.convert("all.pb.gz")), expected)

    def test_threads_states_and_labels_are_tags(self):
        file = self.convert("all.pb.gz")
        for tag, part in [("thread=worker", "{worker}"), ("state=waiting", " waiting"), ("tenant=acme", "=acme}")]:
            with self.subTest(tag):
                expected = expected_costs("wall", keeps=lambda sample: part in sample.context)
                self.assertEqual(self.top(f"-tagfocus={tag}", file), expected)

    def test_the_header_shows_notes_and_hides_records(self):
        text = self.pprof("-top", self.convert("all.pb.gz"))
        for part in "File: my server", "Build ID: 0123456789abcdef", "A note with <markup>", "Duration: 154.51ms":
            self.assertIn(part, text)
        self.assertNotIn("libprof", text)

    def test_a_profile_survives_being_rewritten(self):
        subprocess.run(["go", "tool", "pprof", "-proto", "-output=again.pb.gz", self.convert("all.pb.gz")],
                       cwd=self.folder, capture_output=True, check=True)
        self.assertEqual(self.run_tool(PROF, "report", "again.pb.gz"), self.run_tool(PROF, "report", "all.pb.gz"))

    def test_empty_and_very_deep_profiles_open(self):
        (self.folder / "empty.folded").write_text("main 0\n")
        self.assertEqual(self.top(self.convert("empty.pb.gz", source="empty.folded")), {})
        (self.folder / "deep.folded").write_text("main;" + "descend;" * 2000 + "leaf 3\n")
        self.assertEqual(self.top(self.convert("deep.pb.gz", source="deep.folded"), unit="count"),
                         {"leaf": (3, 3), "descend": (0, 3), "[truncated]": (0, 3)})


class Speedscope(ReaderCase):
    def test_our_files_open_with_the_right_figures(self):
        files = [self.convert(name, "--metric", "calls") for name in ("calls.pb.gz", "calls.folded")]
        pprof, folded = map(self.costs, self.run_tool("node", HERE / "speedscope.mjs", *files).splitlines())

        # It shows only the outermost function of a location.
        by_file = expected_costs("calls", key=lambda frame: frame[:2], shown=outermost_of_locations)
        self.assertEqual(pprof, sorted((name, *costs) for (name, _), costs in by_file.items()))

        # Folded stacks have no way to escape a name, so some change.
        by_name = expected_costs("calls")
        self.assertCountEqual([row[1:] for row in folded], by_name.values())
        for name in "main", "hash", "größe_関数_🔥", "</script><b onclick='x'>&amp":
            self.assertTrue(any(row[0].startswith(name) for row in folded), name)

    @staticmethod
    def costs(line):
        def number(cell):
            return int(cell.split()[0].replace(",", ""))
        return sorted((name, number(own), number(total)) for total, own, name in json.loads(line))


if __name__ == "__main__":
    unittest.main()
