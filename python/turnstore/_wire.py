"""Requests as bytes, and replies as results or exceptions."""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from .errors import BadRequest, TooLarge, _from_reply


def _dumped(model: Any) -> object:
    """A pydantic object, in the form in which its own package writes it."""
    # None of these packages is needed, and an object of one shows that it has been imported.
    langchain = sys.modules.get("langchain_core.messages.base")
    if langchain and isinstance(model, langchain.BaseMessage):
        return {"type": model.type, "data": model.model_dump(mode="json")}
    is_providers = type(model).__module__.startswith(("anthropic.", "openai."))
    return model.model_dump(
        mode="json",
        by_alias=True,
        exclude_unset=is_providers,
        exclude=getattr(model, "__api_exclude__", None),
        # A provider may send more kinds of block than its SDK has types for.
        warnings=False,
    )


def _plain(value: object) -> object:
    if hasattr(type(value), "model_dump"):
        return _dumped(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
        return list(value)
    raise TypeError(f"it holds a value of type {type(value).__name__}")


_ENCODER = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain
)


def encode(value: object) -> bytes:
    try:
        text = _ENCODER.encode(value)
    except RecursionError:
        raise TooLarge("the request is nested too deeply") from None
    except (TypeError, ValueError) as cause:
        raise BadRequest(f"the request cannot be written as JSON: {cause}") from None
    # Python's escape for a lone surrogate is also JSON's.
    return text.encode(errors="backslashreplace")


def result(reply: str | dict[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(reply) if isinstance(reply, str) else reply
    if not fields.pop("ok"):
        raise _from_reply(fields["error"])
    return fields
