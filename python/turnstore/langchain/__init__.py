"""A middleware for LangChain's `create_agent`. It needs the extra `turnstore[langchain]`."""

from .._extras import require

require("langchain", "langchain")

from ._middleware import TurnstoreMiddleware  # noqa: E402

__all__ = ["TurnstoreMiddleware"]
