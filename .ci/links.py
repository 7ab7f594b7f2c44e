"""Checks that each link in the Markdown files leads to a file, and to its heading."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path


def prose(page: Path) -> str:
    text = page.read_text(encoding="utf-8")
    return re.sub(r"^```.*?^```", "", text, flags=re.DOTALL | re.MULTILINE)


def anchors(page: Path) -> set[str]:
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{page}: nothing is at {link}"


if __name__ == "__main__":
    pages = subprocess.check_output(["git", "ls-files", "*.md"], text=True).splitlines()
    faults = [fault for page in pages for fault in broken(Path(page))]
    print(*faults, f"links: {len(pages)} pages, {len(faults)} broken", sep="\n")
    sys.exit(bool(faults) or not pages)
