"""Applies the store's compactions to the input that the runner has built.

The runner reads a session once, and then adds to its own copy. That copy may hold items that are
not saved yet, and may lack some on purpose, after a limit or a handoff's filter. So it is never
swapped for the context: only the items that a compaction has summarised or trimmed are replaced.
"""

import hashlib
import itertools
import json
from collections import defaultdict
from collections.abc import Sequence

from .._session import Session
from ..types import Entry, Message
from ._calls import without_sdk_fields

# The runner may drop these between reading an item and sending it.
_UNSTABLE = ("id", "status", "created_by")


def _identity(item: Message) -> object:
    if call := item.get("call_id") or item.get("approval_request_id"):
        return item.get("type"), call
    if "role" in item and isinstance(content := item.get("content"), str | list):
        # A run that is saved and resumed has an assistant's plain text turned into a part.
        parts = [content] if isinstance(content, str) else content
        return item["role"], [it.get("text", it) if isinstance(it, dict) else it for it in parts]
    return {name: it for name, it in without_sdk_fields(item).items() if name not in _UNSTABLE}


def fingerprint(item: Message) -> bytes:
    """The same for an item as stored and as sent, and for a call or a result as trimmed."""
    text = json.dumps(_identity(item), sort_keys=True, default=repr)
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def _as_held(session: Session, entry: Entry, held: set[bytes]) -> bytes:
    """An entry's fingerprint among the runner's. A shortened input has lost what identifies it, and
    a runner that read it earlier still holds it whole."""
    mark = fingerprint(entry["message"])
    if entry["kind"] != "trimmed" or entry["role"] == "toolResult" or mark in held:
        return mark
    whole = session.transcript(before=entry["revision"] + 1, limit=1, silent=True)
    return fingerprint(whole[0]["message"]) if whole else mark


def _as_sent(item: Message, entry: Entry | None) -> Message:
    if entry and entry["kind"] == "trimmed":
        return {name: it for name, it in entry["message"].items() if name in item}
    return item


def _saved_count(sent: Sequence[bytes], stored: Sequence[bytes]) -> int:
    """How many of `sent` come before those that are not saved yet."""
    present = set(sent)
    shared = [mark for mark in stored if mark in present]
    if not shared:
        return 0

    def agreement(end: int) -> int:
        most = min(end, len(shared))
        return next((n for n in range(most) if sent[end - 1 - n] != shared[-1 - n]), most)

    # A new message can repeat the last saved one. What precedes each tells them apart.
    ends = [index + 1 for index, mark in enumerate(sent) if mark == shared[-1]]
    return max(reversed(ends), key=agreement)


class Alignment:
    """The runner's items, each beside its entry in the raw context if it has one."""

    def __init__(self, items: Sequence[Message], session: Session) -> None:
        self.context = context = session.context(raw=True)
        self.marks = [fingerprint(item) for item in items]
        sent = set(self.marks)
        stored = [_as_held(session, entry, sent) for entry in context]
        # Only after the last summary is the context an unbroken run of the runner's items.
        start = max((n + 1 for n, it in enumerate(context) if it["kind"] == "summary"), default=0)
        count = _saved_count(self.marks, stored[start:]) or _saved_count(self.marks, stored)
        self.saved, self.unsaved = items[:count], items[count:]
        candidates: defaultdict[bytes, list[Entry]] = defaultdict(list)
        for mark, entry in zip(stored, context, strict=True):
            candidates[mark].append(entry)
        # Of equal items, the context has kept the newest.
        self.entries = [
            candidates[mark].pop() if candidates[mark] else None
            for mark in reversed(self.marks[:count])
        ][::-1]

    def entry_after_new_list(self) -> Entry | None:
        """A compaction that only trims replaces no item, but can add a list of names. If the runner
        holds the whole context from before one, this is the entry that follows the summaries."""
        held = {id(entry) for entry in self.entries}
        lacking = {entry["kind"] for entry in self.context if id(entry) not in held}
        pairs = zip(self.saved, self.entries, strict=False)
        if lacking != {"summary"} or all(_as_sent(item, entry) == item for item, entry in pairs):
            return None
        for last, entry in itertools.pairwise(self.context):
            if last["kind"] == "summary" and entry["kind"] != "summary":
                return entry
        return None


class Compactions:
    """Knows what the session's compactions took away, from the context just before each."""

    def __init__(self) -> None:
        self._before: dict[tuple[int, str], dict[bytes, int]] = {}

    def apply(self, session: Session, aligned: Alignment) -> list[Message]:
        summaries = [entry for entry in aligned.context if entry["kind"] == "summary"]
        gone = self._summarised(session, aligned, summaries) if summaries else set()
        due = [summary["message"] for summary in summaries]
        after = None if gone else aligned.entry_after_new_list()
        items: list[Message] = []
        for item, mark, entry in zip(aligned.saved, aligned.marks, aligned.entries, strict=False):
            is_stale = (gone or after) and (entry["kind"] == "summary" if entry else mark in gone)
            if is_stale or (entry and entry is after):
                items += due
                due = []
            if not is_stale:
                items.append(_as_sent(item, entry))
        return [*items, *aligned.unsaved]

    def _summarised(
        self, session: Session, aligned: Alignment, summaries: Sequence[Entry]
    ) -> set[bytes]:
        """The fingerprints of the runner's items for which a summary now stands."""
        pairs = zip(aligned.marks, aligned.entries, strict=False)
        missing = {mark for mark, entry in pairs if entry is None}
        gone: set[bytes] = set()
        known, self._before = self._before, {}
        for compaction in reversed(session.compactions() if missing else []):
            # With its time, since a session that is pruned uses its revisions again.
            name = (compaction["revision"], compaction["time"])
            before = self._before[name] = known.get(name) or {
                fingerprint(entry["message"]): entry.get("covers", [entry["revision"]])[0]
                # Of equal items, the oldest is the first to be summarised.
                for entry in reversed(session.context(at=compaction["revision"] - 1, raw=True))
            }
            for mark in missing & before.keys():
                if any(it["covers"][0] <= before[mark] <= it["covers"][1] for it in summaries):
                    gone.add(mark)
            missing -= gone
            if not missing or before.keys().isdisjoint(aligned.marks):
                break
        return gone
