"""Other tools' files are read right, or refused with their cause. Expected figures are those of each file's own tool.

usage: files.py PROF [TEST...]
"""

import gzip
import lzma
import unittest
from collections import Counter
from itertools import permutations
from pathlib import Path

from command import ROOT, CommandCase

SAMPLES = ROOT / "tests/formats/samples"


class FileCase(CommandCase):
    def stacks(self, content, *flags):
        lines = self.prof("convert", self.file(content), "--format", "folded", *flags).splitlines()
        return {stack: float(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}

    def file(self, content):
        if not isinstance(content, Path):
            Path("in").write_bytes(content.encode() if isinstance(content, str) else content)
        return content if isinstance(content, Path) else "in"

    def report(self, content, *flags):
        return self.prof("report", self.file(content), *flags)

    def assert_refuses(self, cases):
        for content, message in cases:
            with self.subTest(content[:60]):
                self.refused(message, "report", self.file(content))

    def assert_any_line_end_and_gzip(self, path):
        text = path.read_bytes()
        for changed in (text.replace(b"\n", b"\r\n"), text.replace(b"\n", b"\r"), b"\xef\xbb\xbf" + text,
                        text.rstrip(), text.expandtabs(), gzip.compress(text)):
            self.assertEqual(self.stacks(changed), self.stacks(path))


class Folded(FileCase):
    def test_fractions_keep_their_shares(self):
        text = "main;parse 0.45\nmain;draw .30\nmain;load 2.5e-1\nmain;idle 0.6\n"
        self.assertRegex(self.report(text), r"0\.450 +28\.1% .*parse")
        self.prof("convert", "in", "--output", "copy.pb.gz")
        self.assertEqual(self.stacks(Path("copy.pb.gz")),
                         {"main;parse": 0.45, "main;draw": 0.3, "main;load": 0.25, "main;idle": 0.6})

    def test_files_with_different_decimals_add_up(self):
        Path("a").write_text("f 0.5\n")
        Path("b").write_text("f 0.125\n")
        self.assertEqual(self.prof("merge", "a", "b", "--format", "folded"), "f 0.625\n")

    def test_fractions_add_up_with_whole_numbers(self):
        Path("half").write_text("f 0.5\n")
        Path("whole").write_text("f 2\n")
        for names in permutations(["half", "whole", "./whole"]):
            self.assertEqual(self.prof("merge", *names, "--format", "folded"), "f 4.5\n")

    def test_fractions_have_noise_too(self):
        Path("a").write_text("parse 70.5\nmalloc 0.1\n")
        Path("b").write_text("parse 69.5\nmalloc 0.6\n")
        Path("whole").write_text("parse 700\n")
        self.assertIn("\nNo clear change\n", self.prof("diff", "a", "b"))
        self.assertRegex(self.prof("diff", "a", "whole"), r"(?s)More, by.*\+630 .*parse")
        self.assertRegex(self.prof("diff", "whole", "a"), r"(?s)Less, by.*-630 .*parse")

    def test_a_number_in_some_names_is_pointed_out(self):
        self.assertIn("first at line 2", self.report("main 1\nmain;pass 2 7\nmain;draw 1\n"))

    def test_what_looks_like_another_format_is_still_folded(self):
        for name in "events::run", "pid:12;main", "\tadd;main", "worker 1.5: x", "ffffffff81716a7d;main", "{main};run":
            self.assertEqual(self.stacks(f"{name} 3\n"), {name.strip(): 3})


class Perf(FileCase):
    CHAIN = "\t 11ba leaf+0x11 (/srv/w)\n\t 140e main+0x41 (/srv/w)\n\n"

    def test_each_event_has_its_metrics(self):
        path = SAMPLES / "two-events.perf"
        self.assertEqual(self.stacks(path),
                         {"start_thread;worker;leaf": 1001, "__libc_start_call_main;main;leaf": 2002})
        self.assertEqual(sorted(self.stacks(path, "--metric", "page-faults").values()), [258, 305])
        self.assertEqual(self.stacks(path, "--thread", "my worker 12", "-m", "samples"),
                         {"start_thread;worker;leaf": 1})
        self.assertRegex(self.report(path, "-m", "page-faults"), r"\n +2 +563 +100\.0% +563 .*__memset")
        self.assert_any_line_end_and_gzip(path)

    def test_lines_and_inlined_functions(self):
        path = SAMPLES / "inlined.perf"
        self.assertEqual(self.stacks(path)["clone3;start_thread;worker;draw;leaf;mix"], 2002)
        self.assertRegex(self.report(path), r"100\.0% +w\.c:8\(mix\)")
        self.assert_any_line_end_and_gzip(path)

    def test_any_choice_of_fields(self):
        for header, thread, metric, weight in [
            ("my worker 12 12440/12455 [001] U       703.295345:       7000 cycles:Pu: ", "12455", "cycles:u", 7000),
            ("nginx: worker 12455 ", "nginx: worker", "samples", 1),
            ("cc1       7000 ", "cc1", "events", 7000),
            ("worker 12 ", "worker 12", "samples", 1),
            ("w 12455       7000 task-clock: ", "w", "time", 7),
            (":-1    -1 [000]   1.000000001: sched:sched_switch: prev_comm=a b next_prio=120", ":-1",
             "sched:sched_switch_samples", 1),
        ]:
            with self.subTest(header):
                flags = "--thread", thread, "--metric", metric
                self.assertEqual(self.stacks(f"{header}\n{self.CHAIN}" * 2, *flags), {"main;leaf": 2 * weight})
                flat = f"{header:>{len(header) + 8}} {0x563de2aef1ba:16x} leaf+0x11 (/srv/w)\n"
                self.assertEqual(self.stacks(flat * 2, *flags), {"leaf": 2 * weight})
        self.assertEqual(self.stacks(f"\n{self.CHAIN}" * 2), {"main;leaf": 2})

    def test_names_are_kept_whole(self):
        for frame, name in [
            ("std::function<void (int)>::operator()(int) const+0x1 (/my (old) lib.so (deleted))",
             "std::function<void (int)>::operator()(int) const"),
            ("LazyCompile:*run (app.js)", "LazyCompile:*run (app.js)"),
            ("[unknown] (/usr/lib/libz.so.1)", "[libz.so.1]"),
            ("[unknown] ([unknown])", "[unknown]"),
            ("[unknown] ([vdso])", "[vdso]"),
        ]:
            self.assertEqual(self.stacks(f"w 12440 1.5: 1 cycles:\n\t11ba {frame}\n\n"), {name: 1})

    def test_other_records_are_no_samples(self):
        text = ("# captured on    : Thu\n#\nw 12440   1.0: PERF_RECORD_COMM exec: w:1/1\nPERF_RECORD_FINISHED_ROUND\n"
                f"w 12440   1.1: PERF_RECORD_LOST lost 5\nw 12440   1.2:          9 cycles: \n{self.CHAIN}")
        self.assertEqual(self.stacks(text), {"main;leaf": 9})
        self.assertIn("perf lost some samples", self.report(text))

    def test_a_thread_name_that_was_cut_inside_a_character_is_pointed_out(self):
        self.assertIn("not UTF-8", self.report(b"caf\xc3 12440   1.2:  9 cycles: \n" + self.CHAIN.encode()))

    def test_bad_files(self):
        sample = f"w 12440   1.2:          9 cycles: \n{self.CHAIN}"
        self.assert_refuses([
            (sample[:-8], "in:3: the last line is not whole"),
            (sample + "Warning:\nProcessed 9 events\n", "in:5: expected a sample"),
            (sample.replace("\n", "\n\n"), "in:3: this frame follows no sample"),
            ("               w   703.624386: cpu-clock: \n", "Add ip,sym"),
            ("# captured on    : Thu\n", "holds no samples"),
            ("".join(sample.replace("cycles", f"e{i}") for i in range(17)), "limit of 16 events"),
            (sample.replace("leaf", "x" * 65537), "longer than the limit"),
        ])


class Callgrind(FileCase):
    OWN = {"leaf": 3864, "even": 56, "odd": 48, "draw": 9, "main": 9, "parse": 7, "(below main)": 3}
    TOTAL = {"(below main)": 3996, "main": 3993, "leaf": 3864, "parse": 2119, "draw": 1433, "even": 432, "odd": 335}

    def costs(self, content, *flags):
        own, total = Counter(), Counter()
        for stack, cost in self.stacks(content, *flags).items():
            own[stack.split(";")[-1]] += cost
            total.update(dict.fromkeys(stack.split(";"), cost))
        return own, total

    def test_costs_are_those_of_callgrind_annotate(self):
        for name in "plain.callgrind", "rich.callgrind":
            with self.subTest(name):
                self.assertEqual(self.costs(SAMPLES / name), (self.OWN, self.TOTAL))
                calls = self.costs(SAMPLES / name, "--metric", "calls")[0]
                self.assertEqual(calls, {"leaf": 7, "even": 4, "odd": 3, "parse": 1, "draw": 1, "main": 1})
                self.assert_any_line_end_and_gzip(SAMPLES / name)
        self.assertEqual(self.costs(SAMPLES / "plain.cachegrind")[0]["leaf"], self.OWN["leaf"])
        self.assertEqual(sum(self.stacks(SAMPLES / "rich.callgrind", "--metric", "Bc").values()), 554)
        self.assertRegex(self.report(SAMPLES / "plain.callgrind"), r"(?s)96\.7% +tiny\.c:2\(leaf\).*no stacks")

    def test_counted_events_have_no_noise(self):
        self.prof("convert", SAMPLES / "rich.callgrind", "--output", "rich.pb.gz")
        self.assertIn("were counted", self.prof("diff", "rich.pb.gz", SAMPLES / "rich.callgrind", "--metric", "Bc"))

    def test_deeper_callers_are_in_proportion(self):
        text = ("events: T\nfn=main\ncfn=a\ncalls=1 1\n1 30000\ncfn=b\ncalls=1 1\n2 10000\n"
                "fn=a\ncfn=c\ncalls=3 1\n1 30000\nfn=b\ncfn=c\ncalls=1 1\n1 10000\n"
                "fn=c\n1 0x2710\ncfn=d\ncalls=4 1\n+1 30000\nfn=d\n1 30000\n")
        self.assertEqual(self.stacks(text),
                         {"main;a;c": 7500, "main;a;c;d": 22500, "main;b;c": 2500, "main;b;c;d": 7500})

    def test_paths_without_number_make_a_small_tree(self):
        levels = [f"fn={name}{i}\ncfn=a{i + 1}\ncalls=1 0\n0 {10**15}\ncfn=b{i + 1}\ncalls=1 0\n0 {10**15}\n"
                  for i in range(40) for name in "ab"]
        own, total = self.costs(f"events: T\n{''.join(levels)}fn=a40\n0 {2 * 10**15}\nfn=b40\n0 {2 * 10**15}\n")
        self.assertEqual((set(own), set(total.values())), ({"a40", "b40"}, {2 * 10**15}))

    def test_cost_in_a_cycle_without_an_entry_is_kept(self):
        text = "events: T\nfn=a\n1 5\ncfn=b\ncalls=1 1\n1 9\nfn=b\ncfn=a\ncalls=1 1\n1 99\n"
        self.assertEqual(self.costs(text)[0], {"a": 5})

    def test_bad_files(self):
        text = (SAMPLES / "plain.callgrind").read_text()
        self.assert_refuses([
            (text[:text.index("totals:")], "the file is cut short"),
            (text[:text.index("\n", text.index("calls="))], "not followed by its cost"),
            (text.replace("totals: 3996", "totals: 3997"), "add up to 3996, but the total is 3997"),
            (text.replace("version: 1", "version: 2"), "in:2: only version 1"),
            ("events: A\nfn=f\n1 2 3\n", "in:3: there are more costs than"),
            ("events: A\nfn=f\n1 -2\n", "prof diff"),
            ("events: A\nfn=f\n1 2.5\n", "not a whole number"),
            ("events: A\nfn=(1)\n", "(1) has not been given a name"),
            ("events: A\n1 2\n", "before the fn= line"),
            ("events: A A\n", "listed twice"),
            ("events: A\n", "holds no costs"),
            (f"events: {' '.join(f'E{i}' for i in range(40))}\n", "limit of 31 events"),
        ])


class Others(FileCase):
    def test_our_page_is_read_back_whole(self):
        self.prof("convert", "app.pb.gz", "--output", "app.html")
        self.assertEqual(self.report(Path("app.html")), self.report(Path("app.pb.gz")))
        self.assert_any_line_end_and_gzip(Path("app.html"))

    def test_pages_without_a_profile(self):
        self.prof("diff", "old.folded", "new.folded", "--output", "diff.html")
        page = self.prof("convert", "app.pb.gz", "--format", "html")
        start = page.index('<script id="pprof"')
        self.assert_refuses([
            (Path("diff.html").read_text(), "the page of a diff"),
            (page[:start] + page[page.index("</script>", start):], "from an earlier libprof"),
            (page[:start + 999], "cut short"),
            (page[:start + 999] + "AAAA" + page[start + 999:], "damaged"),
            ("<!DOCTYPE html><p>Not found", "is a web page"),
        ])

    def test_a_heap_profile_over_a_period_has_its_allocations(self):
        path = ROOT / "tests/pprof/samples/go-heap-delta.pb.gz"
        self.assertEqual(sum(self.stacks(path).values()), 38751190)
        self.assertIn("The live figures are left out", self.report(path))
        self.refused("It holds alloc_count, alloc_bytes", "report", path, "--metric", "live_bytes")

    def test_known_formats_are_named_with_their_cure(self):
        self.assert_refuses([
            (b"", "is empty"),
            (gzip.compress(b""), "is empty"),
            (b"PERFILE2\x68\0\0\0", "perf script -i"),
            (b"heap_v2/524288\n  t*: 1: 2 [0: 0]\n", "jeprof --collapsed"),
            (b"desc: (none)\ncmd: ./a\ntime_unit: i\n", "massif"),
            (b'{"nodes":[{"id":1,"callFrame":{}}]}', ".cpuprofile"),
            (lzma.compress(b"main 1\n"), "xz -dc"),
            ((ROOT / "tests/cli/samples/google-old.json").read_bytes(), "prof compare"),
            (b"\x7fELF\2\1\1\0", "prof run"),
            ("main 1\n".encode("utf-16"), "not UTF-8"),
            ("main 1\n".encode("utf-16-le"), "iconv -f UTF-16LE"),
            ("main 1\n".encode("utf-32"), "not UTF-8"),
            ("main 1\ncafé 1\n".encode("latin-1"), "in:2: the text is not UTF-8"),
        ])


if __name__ == "__main__":
    unittest.main()
