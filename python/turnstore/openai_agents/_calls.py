"""Calls to the store and to a model, as housekeeping makes them."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Final, ParamSpec, TypeVar, cast

from agents import FunctionTool, Model, ModelResponse, ModelSettings, ModelTracing, custom_span
from agents.items import TResponseInputItem
from agents.memory import await_session_mutation

from ..types import Message, Tool

P = ParamSpec("P")
T = TypeVar("T")

DIALECT: Final = "openai-responses"


@dataclass(frozen=True)
class Refusal:
    """The provider refused a context as too long, and may have said how many tokens it counted."""

    tokens: int | None


async def written(write: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Runs a write on a thread. Cancellation waits for it, so that no later call overtakes it."""
    # Unlike a task, this future is not cancelled when the loop shuts down.
    future = asyncio.get_running_loop().run_in_executor(None, partial(write, *args, **kwargs))
    return await await_session_mutation(future)


def without_sdk_fields(item: Message) -> Message:
    """The runner keeps notes of its own on stored items, and removes them before a request."""
    return {name: value for name, value in item.items() if not name.startswith("_agents_")}


def name_of(model: object) -> str | None:
    """An agent's model is a name, or an object. The SDK's own objects keep theirs in `model`."""
    name = model if isinstance(model, str) else getattr(model, "model", None)
    return name if isinstance(name, str) else None


def usage_of(response: ModelResponse, model: object) -> dict[str, Any]:
    # After retries the totals add up every attempt, and only the last tells the context's size.
    attempts = response.usage.request_usage_entries
    last = attempts[-1] if attempts else response.usage
    return {
        "model": name_of(model),
        "input_tokens": last.input_tokens,
        "input_tokens_details": last.input_tokens_details.model_dump(),
        "output_tokens": last.output_tokens,
        "output_tokens_details": {"reasoning_tokens": last.output_tokens_details.reasoning_tokens},
    }


async def _not_run(_context: Any, _arguments: str) -> str:
    raise RuntimeError("a flush's tools are described to its model, and run by the flush")


async def ask(
    model: Model,
    settings: ModelSettings,
    instructions: str,
    items: Sequence[Message],
    tools: Sequence[Tool] = (),
) -> ModelResponse:
    """One model call that the run's items, hooks and trace know nothing of."""
    # Every span inside a disabled one is disabled, even for a model that ignores `tracing`.
    with custom_span("turnstore", disabled=True):
        return await model.get_response(
            system_instructions=instructions,
            input=cast("list[TResponseInputItem]", [without_sdk_fields(item) for item in items]),
            model_settings=settings,
            tools=[
                FunctionTool(
                    tool["name"],
                    tool["description"],
                    tool["parameters"],
                    _not_run,
                    strict_json_schema=False,
                )
                for tool in tools
            ],
            output_schema=None,
            handoffs=[],
            tracing=ModelTracing.DISABLED,
            previous_response_id=None,
            conversation_id=None,
            prompt=None,
        )
