"""Has an SDK model write the summaries of a compaction."""

from dataclasses import dataclass
from typing import Any

from agents import ItemHelpers, Model, ModelSettings

from ..errors import ModelFailed
from ..types import Segment
from ._calls import ask, usage_of

# Sizes here only have to be on the safe side. The store counts what is committed.
BYTES_A_TOKEN = 3
_PASSES = 3


def _split(text: str, most_bytes: int) -> list[str]:
    """Pieces that end with a line where one is near, and never inside a character."""
    data, start, pieces = text.encode(errors="replace"), 0, []
    while start < len(data):
        piece = data[start : start + max(most_bytes, 4)]
        line_end = piece.rfind(b"\n") + 1
        if start + len(piece) < len(data) and line_end > len(piece) // 2:
            piece = piece[:line_end]
        pieces.append(piece.decode(errors="ignore"))
        start += len(pieces[-1].encode())
    return pieces


@dataclass(frozen=True)
class Summariser:
    model: Model
    settings: ModelSettings
    window: int

    async def summarise(self, segment: Segment, usage: list[dict[str, Any]]) -> str:
        """Text that would take over half the window is summarised in pieces, and those again.

        The usage of each call is added to `usage`.
        """
        text, prompt = segment["text"], segment["prompt"]
        if not text.strip():
            return "These messages held no text."
        # The prompt asks for two words in three tokens, which is about four bytes a token.
        most_bytes = segment["target_tokens"] * 4
        for _ in range(_PASSES):
            pieces = _split(text, self.window // 2 * BYTES_A_TOKEN)
            text = "\n\n".join([await self._ask(prompt, piece, usage) for piece in pieces])
            if len(pieces) == 1 or len(text.encode(errors="replace")) <= most_bytes:
                break
        return _split(text, most_bytes)[0]

    async def _ask(self, prompt: str, text: str, usage: list[dict[str, Any]]) -> str:
        response = await ask(self.model, self.settings, prompt, [{"role": "user", "content": text}])
        usage.append(usage_of(response, self.model))
        summary = "".join(ItemHelpers.extract_text(item) or "" for item in response.output).strip()
        if not summary:
            raise ModelFailed("the model wrote an empty summary")
        return summary
