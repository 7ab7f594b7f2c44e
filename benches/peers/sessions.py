"""Prints the seconds of an add and of a get, for TurnstoreSession and then for SQLiteSession.

Its argument is a folder with the items in items.jsonl. The two sessions take turns at each call.
"""

import asyncio
import json
import sys
from collections.abc import Awaitable
from pathlib import Path
from statistics import mean, median
from time import perf_counter

from agents import SQLiteSession
from agents.memory import Session

from turnstore.openai_agents import TurnstoreSession

GETS = 99


async def timed(call: Awaitable[object]) -> float:
    start = perf_counter()
    _result = await call
    return perf_counter() - start


async def main(folder: Path) -> None:
    items = [json.loads(line) for line in (folder / "items.jsonl").read_bytes().splitlines()]
    sessions: list[Session] = [
        TurnstoreSession("s", folder / "store"),
        SQLiteSession("s", folder / "sessions.sqlite"),
    ]
    for session in sessions:
        # Each opens its files on first use.
        await session.get_items()
    adds = [[await timed(it.add_items([item])) for it in sessions] for item in items]
    gets = [[await timed(it.get_items()) for it in sessions] for _ in range(GETS)]
    if [await session.get_items() for session in sessions] != [items, items]:
        sys.exit("the sessions do not return what they were given")
    figures = [[mean(it[side] for it in adds), median(it[side] for it in gets)] for side in (0, 1)]
    print(json.dumps(figures))


asyncio.run(main(Path(sys.argv[1])))
