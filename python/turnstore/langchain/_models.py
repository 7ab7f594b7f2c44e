"""Calls to a chat model, as housekeeping makes them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import messages_from_dict
from langchain_core.runnables import Runnable
from langchain_core.runnables.config import ensure_config, var_child_runnable_config
from langsmith import tracing_context

from ..types import CallModel


@contextmanager
def _apart() -> Iterator[None]:
    """A call in a node inherits the run's callbacks, and with them its streams and its trace."""
    # An empty list of callbacks is not enough, since a model with tools merges it with the run's.
    chosen = ensure_config().get("configurable", {})
    token = var_child_runnable_config.set({"configurable": chosen})
    try:
        with tracing_context(enabled=False):
            yield
    finally:
        var_child_runnable_config.reset(token)


def _bound(model: BaseChatModel, step: CallModel) -> Runnable[Any, Any]:
    return model.bind_tools(step["tools"]) if step["tools"] else model


def ask(model: BaseChatModel, step: CallModel) -> object:
    with _apart():
        return _bound(model, step).invoke(messages_from_dict(step["messages"]))


async def ask_async(model: BaseChatModel, step: CallModel) -> object:
    with _apart():
        return await _bound(model, step).ainvoke(messages_from_dict(step["messages"]))


def name_of(model: BaseChatModel) -> str | None:
    name = getattr(model, "model_name", None) or getattr(model, "model", None)
    return name if isinstance(name, str) else None


def window_of(model: BaseChatModel) -> int | None:
    profile = getattr(model, "profile", None)
    tokens = profile.get("max_input_tokens") if isinstance(profile, Mapping) else None
    return tokens if isinstance(tokens, int) else None
