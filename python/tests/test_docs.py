"""Runs the manual's examples, and holds what they print against what the manual shows."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from providers import SECRET, OpenAI
from support import COMMAND, ROOT

END = "-- end of the block --\n"


def blocks(page):
    """The language and the text of each block of code."""
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(r"^```(\S*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run(script, folder, **variables):
    (folder / "examples").symlink_to(ROOT / "examples")
    path = f"{Path(COMMAND).parent}{os.pathsep}{os.defpath}"
    environment = {"PATH": path, "HOME": str(folder), "no_proxy": "127.0.0.1", **variables}
    command = [sys.executable, "-I", "-u", "-X", "utf8", "-"]
    options = {"cwd": folder, "env": environment, "capture_output": True, "encoding": "utf-8"}
    return subprocess.run(command, input=script, **options)


def is_shown_by(shown, printed):
    """`...` stands for the rest of a line, or alone on a line for any number of lines."""
    lines = [
        r"(?:.*\n)*" if line.strip() == "..." else re.escape(line).replace(r"\.\.\.", ".*") + "\n"
        for line in shown.splitlines()
    ]
    return re.fullmatch("".join(lines), printed) is not None


def follow(page, folder, **variables):
    """Runs each Python block, and each shell block that a block of its output comes after."""
    found = [block for block in blocks(page) if block != ("sh", "cargo test\n")]
    script, expected = "import subprocess\n", []
    for (language, code), (after, shown) in zip(found, [*found[1:], ("", "")], strict=True):
        if language == "sh" and after == "text":
            code = code.replace("cargo run --", shlex.quote(str(COMMAND)))
            script += f"_ = subprocess.run({code!r}, shell=True, check=True)\n"
        elif language == "python":
            script += code
        else:
            continue
        script += f"\nprint({END!r}, end='')\n"
        expected.append(shown if after == "text" else None)
    done = run(script, folder, **variables)
    assert done.returncode == 0, done.stderr
    printed = done.stdout.split(END)[:-1]
    for shown, output in zip(expected, printed, strict=True):
        assert shown is None or is_shown_by(shown, output), f"{page} shows\n{shown}for\n{output}"
    return printed


def test_output_that_differs_is_noticed():
    assert is_shown_by("a ...\n...\nd\n", "a b\nc\nd\n")
    for printed in ["a b\nc\ne\n", "x\na b\nd\n", "a b\nd\ne\n"]:
        assert not is_shown_by("a ...\n...\nd\n", printed)


def test_the_python_pages_examples_run(tmp_path):
    script = "\n".join(code for language, code in blocks("docs/python.md") if language == "python")
    done = run(script, tmp_path)
    assert (done.returncode, done.stdout) == (0, "Hello.\n"), done.stderr


def test_the_readme_prints_what_it_shows(tmp_path):
    assert follow("README.md", tmp_path)[-1] == "Hello!\n"


def test_the_readmes_rust_is_the_example_that_is_run():
    example = (ROOT / "examples/hello.rs").read_text().split("\n\n", 1)[1]
    assert ("rust,no_run", example) in blocks("README.md")


def test_the_concepts_print_what_they_show(tmp_path):
    assert len(follow("docs/concepts.md", tmp_path)) >= 3


def test_the_guide_prints_what_it_shows(mock, tmp_path):
    provider = OpenAI()
    url = mock(provider.answer)[0]
    printed = follow("docs/guide.md", tmp_path, OPENAI_BASE_URL=url, OPENAI_API_KEY="unused")
    # In the last step the real client asks the mock, which has to recall from the other session.
    assert (printed[-1], provider.broken_rules, provider.saw_secret) == (SECRET + "\n", [], False)
