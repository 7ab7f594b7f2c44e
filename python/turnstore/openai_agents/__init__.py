"""A session for the OpenAI Agents SDK. It needs the extra `turnstore[openai-agents]`."""

from ._session import TurnstoreSession

__all__ = ["TurnstoreSession"]
