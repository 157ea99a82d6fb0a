"""Opens real traces in Perfetto's own trace processor, which is somewhere under $PERFETTO_FOLDER.

usage: perfetto.py COMMAND SHOP TRACED_SHOP [unittest's arguments]
"""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROF, SHOP, TRACED_SHOP = (Path(sys.argv.pop(1)).resolve() for _ in range(3))
FOLDER = os.environ.get("PERFETTO_FOLDER")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PROF_")}
FAULTS = "select name, value from stats where severity in ('error', 'data_loss') and value > 0"
SLICES = "select name, count(*) from slice group by name"


@unittest.skipUnless(FOLDER, "PERFETTO_FOLDER is not set")
class Perfetto(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def run_here(self, *command, **variables):
        done = subprocess.run(command, cwd=self.folder, env=ENVIRONMENT | variables, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def ask(self, *queries):
        worker = next(Path(FOLDER).rglob("trace_processor.wasm")).parent
        script = Path(__file__).resolve().with_name("trace_processor.mjs")
        lines = self.run_here("node", script, worker, "out.pftrace", FAULTS, *queries).splitlines()
        faults, *answers = map(json.loads, lines)
        self.assertEqual(faults, [])
        return answers

    def test_threads_slices_samples_and_counters(self):
        true_ns = int(self.run_here(SHOP, "out.pftrace", PROF_CLOCK="wall", PROF_COLLECT="time,heap"))
        slices, threads, parents, [[order_ns]], leaves, counters = self.ask(
            SLICES,
            "select thread.name, count(*) from slice join thread_track on track_id = thread_track.id"
            " join thread using (utid) where slice.name = 'order' group by 1",
            "select distinct child.name, parent.name from slice child join slice parent on child.parent_id = parent.id",
            "select sum(dur) from slice where name = 'order'",
            "select distinct frame.name from perf_sample join stack_profile_callsite site on callsite_id = site.id"
            " join stack_profile_frame frame on frame_id = frame.id",
            "select name, max(value) from counter join counter_track on track_id = counter_track.id group by 1")
        counts = dict(slices)
        expected = {"main": 1, "order": 200, "pay": 200, "kind=small": 150, 'kind=large "gift"': 50}
        self.assertEqual({name: counts.get(name) for name in expected}, expected)
        self.assertLessEqual({"running", "waiting"}, set(counts))
        self.assertEqual(dict(threads), {"ada": 100, "bob": 100})
        self.assertCountEqual(parents, [["pay", "order"], ["order", "kind=small"], ["order", 'kind=large "gift"']])
        self.assertTrue(0.99 * true_ns < order_ns < 1.2 * true_ns, (order_ns, true_ns))
        self.assertIn(["price_item"], leaves)
        self.assertGreaterEqual(dict(counters)["live heap"], 8 << 20)

    def test_traced_calls_through_a_stored_profile(self):
        self.run_here(TRACED_SHOP, "out.pb.gz", PROF_TIMELINE="true")
        self.run_here(PROF, "convert", "out.pb.gz", "--output", "out.pftrace")
        slices, parents = self.ask(SLICES, "select distinct parent.name from slice child join slice parent"
                                           " on child.parent_id = parent.id where child.name = 'price_item'")
        self.assertEqual([dict(slices)[name] for name in ("price_item", "serve_order", "order")], [10000, 200, 200])
        self.assertEqual(parents, [["order"]])
        self.assertLessEqual((self.folder / "out.pftrace").stat().st_size, 25 * sum(dict(slices).values()))

    def test_a_ring_that_has_turned(self):
        self.run_here(TRACED_SHOP, "out.pftrace", PROF_TIMELINE_MEMORY="256KiB")
        counts = dict(*self.ask(SLICES))
        self.assertEqual(counts["older events were dropped"], 1)
        self.assertTrue(4096 < counts["price_item"] <= 8192, counts)


if __name__ == "__main__":
    unittest.main(verbosity=2)
