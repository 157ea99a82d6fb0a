"""An executable finds its own file, however it was started. Usage: test_executable.py NAME_SELF..."""
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest

PROGRAMS = sys.argv[1:]


class Executable(unittest.TestCase):
    def check(self, situation, through_loader=False):
        for program in PROGRAMS:
            with self.subTest(program), tempfile.TemporaryDirectory() as folder:
                path = os.path.realpath(shutil.copy(program, os.path.join(folder, "program")))
                command = ["./program", situation]
                if through_loader:
                    headers = subprocess.check_output(["readelf", "-l", path], text=True)
                    command.insert(0, re.search(r"interpreter: (.*)\]", headers)[1])
                output = subprocess.check_output(command, cwd=folder, text=True)
                self.assertEqual(output, f"report getppid {path}\n")

    def test_plain(self):
        self.check("")

    def test_deleted(self):
        self.check("deleted")

    def test_deleted_and_without_its_main_thread(self):
        self.check("deleted,orphaned")

    def test_after_dropping_privileges(self):
        self.check("confined")

    def test_started_through_the_loader(self):
        self.check("", through_loader=True)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
