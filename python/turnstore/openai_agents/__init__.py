"""A session for the OpenAI Agents SDK. It needs the extra `turnstore[openai-agents]`."""

from .._extras import require

require("agents", "openai-agents")

from ._session import TurnstoreSession  # noqa: E402

__all__ = ["TurnstoreSession"]
