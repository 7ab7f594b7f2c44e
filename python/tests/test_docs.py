import re
import subprocess
import sys

from support import ROOT


def test_the_manuals_examples_run(tmp_path):
    manual = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    script = "\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL))
    command = [sys.executable, "-I", "-c", script]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "Hello.\n"), done.stderr
