import subprocess
import sys
import unittest
from pathlib import Path

HERE = Path(__file__).parent
COMMAND = [sys.executable, HERE / "hot_keys.py", HERE / "../../dist/thumbup.component.wasm"]


def run(lines):
    return subprocess.run(COMMAND, input=lines, capture_output=True, check=False)


class HotKeys(unittest.TestCase):
    def test_it_prints_the_hottest_lines(self):
        done = run(b"a\n\xff\r\n\na\n" * 700)
        self.assertEqual((done.stderr, done.stdout), (b"", b"1400 a\n700 \\xff\n"))

    def test_a_key_that_is_too_long_is_an_error(self):
        done = run(b"a" * 8193)
        self.assertEqual(done.returncode, 1)
        self.assertIn(b"a key may have 8192 bytes", done.stderr)
