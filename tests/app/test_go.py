"""Go executables, which take every signal and end with a bare system call."""

import subprocess
from pathlib import Path

from harness import needs_plain_build
from test_sampling import SamplingCase, needs_perf_events


class Go(SamplingCase):
    @needs_perf_events
    @needs_plain_build
    def test_an_executable_is_profiled_up_to_its_exit(self):
        subprocess.run(["go", "build", "-o", "subject", Path(__file__).with_name("subject.go")], check=True)
        said, report = self.profile("", "./subject", status=3)
        self.assert_shares(said, ["main.first", "main.second"], 12)
        self.assertIn("Engine perf (without signals", report)
