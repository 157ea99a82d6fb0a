"""Go executables, which take every signal and end with a bare system call."""

import subprocess
from pathlib import Path

from harness import needs_plain_build, times
from test_sampling import SamplingCase, needs_perf_events


class Go(SamplingCase):
    @needs_perf_events
    @needs_plain_build
    def test_an_executable_is_profiled_up_to_its_exit(self):
        subprocess.run(["go", "build", "-o", "subject", Path(__file__).with_name("subject.go")], check=True)
        said, report = self.profile("", "./subject", status=3)
        self.assertGreater(times("out.pb.gz")["main.compute"], 0.85 * sum(int(said[name][0]) for name in said))
        self.assertIn("Engine perf (without signals", report)
