"""The command imports the files that the Agents SDK's own sessions write."""

import asyncio
import json
import sqlite3
import subprocess
from contextlib import closing

from agents import SQLiteSession
from agents.extensions.memory import AdvancedSQLiteSession
from support import COMMAND


def said(role, text):
    return {"role": role, "content": text}


ROUND = [
    said("user", "Weather?"),
    {"type": "reasoning", "id": "rs_1", "summary": []},
    {"type": "function_call", "call_id": "c", "name": "weather", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c", "output": "Rain"},
    said("assistant", "Rain."),
]


def run(folder, *arguments):
    command = [COMMAND, "--store", folder / "store", "--json", *arguments]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    return [json.loads(line) for line in ran.stdout.splitlines()], ran.stderr


def items(folder, key):
    return [entry["message"] for entry in run(folder, "transcript", key)[0]]


def test_each_import_leaves_what_the_session_has_while_it_is_in_use(tmp_path):
    file, older = tmp_path / "chats.db", tmp_path / "older.db"

    async def main():
        chat = SQLiteSession("user 7", file)
        other = SQLiteSession("other", file, sessions_table="s2", messages_table="m2")
        await other.add_items([said("user", "Hello")])

        async def added():
            rows, warnings = run(tmp_path, "import", file)
            assert items(tmp_path, "user 7") == await chat.get_items()
            assert warnings == ""
            return sum(row["added"] for row in rows)

        await chat.add_items(ROUND[:2])
        assert await added() == 3
        await chat.add_items(ROUND[2:])
        await added()
        assert await added() == 0
        with closing(sqlite3.connect(file)) as live, closing(sqlite3.connect(older)) as copy:
            live.backup(copy)
        await chat.pop_item()
        await chat.add_items([said("assistant", "Wet.")])
        assert await added() == 1
        assert sum(row["added"] for row in run(tmp_path, "import", older)[0]) == 0
        assert await added() == 0

        await chat.clear_session()
        await chat.add_items([said("user", "Afresh")])
        run(tmp_path, "import", file)
        assert items(tmp_path, "user 7") == [said("user", "Afresh")]
        assert items(tmp_path, "other") == [said("user", "Hello")]
        chat.close()
        other.close()

    asyncio.run(main())


def test_times_are_kept_and_a_damaged_row_is_named(tmp_path):
    file = tmp_path / "chats.db"
    with closing(SQLiteSession("chat", file)) as chat:
        asyncio.run(chat.add_items(ROUND))
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE agent_messages SET created_at = '2025-03-04 05:06:07'")
        database.execute("UPDATE agent_messages SET message_data = '{' WHERE id = 5")
    before = file.read_bytes()
    [row], warnings = run(tmp_path, "import", file)
    assert (row["added"], row["skipped"]) == (4, 1)
    assert "session chat, row 5: it is not a whole JSON object" in warnings
    times = {entry["time"] for entry in run(tmp_path, "transcript", "chat")[0]}
    assert (times, file.read_bytes()) == ({"2025-03-04T05:06:07Z"}, before)


def test_each_branch_of_an_advanced_session_is_a_session(tmp_path):
    file = tmp_path / "chats.db"

    async def main():
        chat = AdvancedSQLiteSession(session_id="chat", db_path=file, create_tables=True)
        await chat.add_items([*ROUND, said("user", "Tomorrow?")])
        await chat.create_branch_from_turn(2, "again")
        await chat.add_items([said("user", "Next week?")])
        run(tmp_path, "import", file)
        assert items(tmp_path, "chat") == await chat.get_items(branch_id="main")
        assert items(tmp_path, "chat@again") == [*ROUND, said("user", "Next week?")]
        chat.close()

    asyncio.run(main())
