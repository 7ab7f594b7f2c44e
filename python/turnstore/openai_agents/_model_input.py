"""Applies the store's compactions to the input that the runner has built.

The runner reads a session once, and then adds to its own copy. That copy may hold items that are
not saved yet, and may lack some on purpose, after a limit or a handoff's filter. So it is never
swapped for the context: only the items that a compaction has summarised or trimmed are replaced.
"""

import hashlib
import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Sequence

from .._session import Session
from ..types import Entry, Message
from ._calls import without_sdk_fields
from ._nesting import folded, unfolded

# The runner may drop these between reading an item and sending it.
_UNSTABLE = ("id", "status", "created_by", "provider_data")
# As in the store's estimate.
_CHARACTERS_A_TOKEN = 4


def _identity(item: Message) -> object:
    if call := item.get("call_id") or item.get("approval_request_id"):
        return item.get("type"), call
    if "role" in item and isinstance(content := item.get("content"), str | list):
        # A run that is saved and resumed has an assistant's plain text turned into a part.
        parts = [content] if isinstance(content, str) else content
        parts = [it.get("text", it) if isinstance(it, dict) else it for it in parts]
        # A second nested handoff strips the texts of the first.
        return item["role"], [it.strip() if isinstance(it, str) else it for it in parts]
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


def _is_models(item: Message) -> bool:
    return bool(item.get("role", "assistant") == "assistant")


def _as_sent(item: Message, entry: Entry | None) -> Message:
    if entry and entry["kind"] == "trimmed":
        return {name: it for name, it in entry["message"].items() if name in item}
    return item


def _last_sure_match(sent: Sequence[bytes], shared: Sequence[bytes]) -> tuple[int, int]:
    """Where, in each, the last item stands that was sent once and follows the same one in both."""
    times = Counter(sent)
    pairs = {pair: index for index, pair in enumerate(itertools.pairwise(shared), 1)}
    for index in range(len(sent) - 1, 0, -1):
        if times[sent[index]] == 1 and (pair := (sent[index - 1], sent[index])) in pairs:
            return index, pairs[pair]
    return 0, 0


def _saved_count(sent: Sequence[bytes], stored: Sequence[bytes]) -> int:
    """How many of `sent` come before those that are not saved yet."""
    # The last stored item may be another writer's, and equal to any old one of the runner's.
    present = set(sent)
    shared = [mark for mark in stored if mark in present]
    sure, start = _last_sure_match(sent, shared)
    sent = sent[sure:]
    present = set(sent)
    shared = [mark for mark in shared[start:] if mark in present]
    if not shared:
        return 0

    def agreement(end: int) -> int:
        most = min(end, len(shared))
        return next((n for n in range(most) if sent[end - 1 - n] != shared[-1 - n]), most)

    # A new message can repeat the last saved one. What precedes each tells them apart.
    ends = [index + 1 for index, mark in enumerate(sent) if mark == shared[-1]]
    return sure + max(reversed(ends), key=agreement)


def _matched(
    sent: Sequence[bytes], stored: Sequence[bytes], context: Sequence[Entry], start: int
) -> list[Entry | None]:
    """The entry of each item that has one. Of equal items, the context has kept the newest.

    From `start` on, an entry must stand before the one that the next item has. Otherwise an item
    that was summarised could pass for an equal one that another writer has added since.
    """
    places: defaultdict[bytes, list[int]] = defaultdict(list)
    for place, mark in enumerate(stored):
        places[mark].append(place)
    # A trim applies even where a filter has put the runner's items in another order.
    passed: defaultdict[bytes, list[int]] = defaultdict(list)
    entries: list[Entry | None] = []
    end = len(stored)
    for mark in reversed(sent):
        while places[mark] and places[mark][-1] >= end:
            if context[place := places[mark].pop()]["kind"] == "trimmed":
                passed[mark].append(place)
        if found := places[mark] or passed[mark]:
            entries.append(context[place := found.pop()])
            end = min(end, place) if place >= start else end
        else:
            entries.append(None)
    return entries[::-1]


class Alignment:
    """The runner's items, each beside its entry in the raw context if it has one.

    The items that a handoff has nested in one message count singly. `origins` has the index of the
    runner's item that each comes from.
    """

    def __init__(self, held: Sequence[Message], session: Session) -> None:
        self.context = context = session.context(raw=True)
        self.held = held
        self.nested = {n: inner for n, item in enumerate(held) if (inner := unfolded(item))}
        if self.nested:
            whole = {fingerprint(entry["message"]) for entry in context}
            self.nested = {
                n: it for n, it in self.nested.items() if fingerprint(held[n]) not in whole
            }
        parts = [self.nested.get(n, [item]) for n, item in enumerate(held)]
        self.origins = [n for n, part in enumerate(parts) for _ in part]
        items = [item for part in parts for item in part]
        self.marks = [fingerprint(item) for item in items]
        sent = set(self.marks)
        stored = [_as_held(session, entry, sent) for entry in context]
        # Only after the last summary is the context an unbroken run of the runner's items.
        start = max((n + 1 for n, it in enumerate(context) if it["kind"] == "summary"), default=0)
        count = _saved_count(self.marks, stored[start:]) or _saved_count(self.marks, stored)
        self.saved, self.unsaved = items[:count], items[count:]
        self.entries = _matched(self.marks[:count], stored, context, start)

    def wrapping(self) -> int:
        """How many more characters the context's items take for being nested."""
        triples = zip(self.origins, self.saved, self.entries, strict=False)
        inside = [(item, entry) for n, item, entry in triples if entry and n in self.nested]
        if not inside:
            return 0
        size = len(folded([_as_sent(item, entry) for item, entry in inside])[0]["content"])
        return max(size - sum(entry["tokens"] for _, entry in inside) * _CHARACTERS_A_TOKEN, 0)

    def rebuilt(self, replacements: Sequence[list[Message]]) -> list[Message]:
        """The runner's items, with what is to be sent in place of each saved one."""
        each = [*replacements, *([item] for item in self.unsaved)]
        items: list[Message] = []
        for n, group in itertools.groupby(zip(self.origins, each, strict=True), lambda it: it[0]):
            part = [item for _, replacement in group for item in replacement]
            if n in self.nested and part:
                part = [self.held[n]] if part == self.nested[n] else folded(part)
            items += part
        return items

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
        stale = [
            bool(gone or after) and (entry["kind"] == "summary" if entry else mark in gone)
            for mark, entry in zip(aligned.marks, aligned.entries, strict=False)
        ]
        # Reasoning has little to tell it by, and must stay or go with the item that it led to.
        for n in reversed(range(len(stale) - 1)):
            if aligned.saved[n].get("type") == "reasoning" and _is_models(aligned.saved[n + 1]):
                stale[n] = stale[n + 1]
        replacements: list[list[Message]] = []
        for item, entry, is_stale in zip(aligned.saved, aligned.entries, stale, strict=True):
            replacements.append([] if is_stale else [_as_sent(item, entry)])
            if is_stale or (entry and entry is after):
                replacements[-1][:0], due = due, []
        return aligned.rebuilt(replacements)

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
                fingerprint(item): entry.get("covers", [entry["revision"]])[0]
                # Of equal items, the oldest is the first to be summarised.
                for entry in reversed(session.context(at=compaction["revision"] - 1, raw=True))
                for item in unfolded(entry["message"]) or [entry["message"]]
            }
            for mark in missing & before.keys():
                if any(it["covers"][0] <= before[mark] <= it["covers"][1] for it in summaries):
                    gone.add(mark)
            missing -= gone
            if not missing or before.keys().isdisjoint(aligned.marks):
                break
        return gone
