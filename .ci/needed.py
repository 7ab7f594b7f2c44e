"""Has an outside tool replay two real coding sessions, and count the calls that lacked something.

Usage: needed.py COMMAND FOLDER, where FOLDER has data/transcripts/ and tools/needed_again.py.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

WINDOW = 32_768
# The most calls with a miss, and the most cost, which is 15% over the first release's.
LIMITS = {
    "pi-before-compaction.jsonl": (45, 1_640_935),
    "pi-large-session.jsonl": (30, 1_049_465),
}
SCORE = re.compile(r"^turnstore +calls with a miss (\d+)/.* cost (\d+) .* window (\d+)$", re.M)


def passes(command: str, folder: Path, session: str) -> bool:
    tool, transcript = folder / "tools/needed_again.py", folder / "data/transcripts" / session
    output = subprocess.check_output(
        [sys.executable, str(tool), str(transcript), str(WINDOW)],
        env={**os.environ, "TURNSTORE_BIN": command},
        text=True,
    )
    [(misses, cost, overflows)] = [tuple(map(int, score)) for score in SCORE.findall(output)]
    print(f"{session}: {misses} calls with a miss, a cost of {cost}, {overflows} over the window")
    most_misses, most_cost = LIMITS[session]
    return misses <= most_misses and cost <= most_cost and overflows == 0


if __name__ == "__main__":
    results = [passes(sys.argv[1], Path(sys.argv[2]), session) for session in LIMITS]
    sys.exit(not all(results))
