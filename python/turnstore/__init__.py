"""An event-sourced session store for LLM agent runtimes.

Open a `Store`, take a `Session` from it, and append messages. A `Housekeeper` keeps a session
within its model's context window.

`turnstore.errors` has the exceptions, and `turnstore.types` describes the results.
`turnstore.openai_agents` is for the OpenAI Agents SDK, and `turnstore.langchain` for LangChain.
"""

from . import errors, types
from ._housekeeper import AsyncHousekeeper, Housekeeper
from ._native import __version__
from ._run import Answer
from ._session import Session
from ._store import Store
from .errors import TurnstoreError

__all__ = [
    "Answer",
    "AsyncHousekeeper",
    "Housekeeper",
    "Session",
    "Store",
    "TurnstoreError",
    "__version__",
    "errors",
    "types",
]
