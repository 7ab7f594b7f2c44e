"""Calls to an SDK model, as housekeeping makes them."""

from typing import Any, Final, cast

from agents import FunctionTool, Model, ModelResponse, ModelSettings, ModelTracing, custom_span
from agents.items import TResponseInputItem

from .._run import Answer
from ..types import CallModel, Message

DIALECT: Final = "openai-responses"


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
    raise RuntimeError("a flush's tools are described to its model, and run by the store")


async def ask(model: Model, settings: ModelSettings, step: CallModel) -> Answer:
    """One model call that the run's items, hooks and trace know nothing of."""
    items = [without_sdk_fields(item) for item in step["messages"]]
    has_instructions = items[0].get("role") == "system" and isinstance(items[0]["content"], str)
    instructions = items.pop(0)["content"] if has_instructions else None
    # Every span inside a disabled one is disabled, even for a model that ignores `tracing`.
    with custom_span("turnstore", disabled=True):
        response = await model.get_response(
            system_instructions=instructions,
            input=cast("list[TResponseInputItem]", items),
            model_settings=settings,
            tools=[
                FunctionTool(
                    tool["name"],
                    tool["description"],
                    tool["parameters"],
                    _not_run,
                    strict_json_schema=False,
                )
                for tool in step["tools"]
            ],
            output_schema=None,
            handoffs=[],
            tracing=ModelTracing.DISABLED,
            previous_response_id=None,
            conversation_id=None,
            prompt=None,
        )
    return Answer(response.to_input_items(), usage_of(response, model))
