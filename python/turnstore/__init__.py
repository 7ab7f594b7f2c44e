"""An event-sourced session store for LLM agent runtimes.

`Store` opens a folder or reaches `turnstore serve`. `turnstore.errors` has the exceptions,
`turnstore.types` the results, and `turnstore.openai_agents` a session for the OpenAI Agents SDK.
"""

from . import errors, types
from ._native import __version__
from ._session import Session
from ._store import Store
from .errors import TurnstoreError

__all__ = ["Session", "Store", "TurnstoreError", "__version__", "errors", "types"]
