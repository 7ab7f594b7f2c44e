"""The middleware: it records the state, and gives each model call the store's context."""

import asyncio
import hashlib
import threading
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.chat_models import init_chat_model
from langchain.tools import ToolRuntime
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, BaseMessage, messages_from_dict
from langchain_core.tools import StructuredTool
from langgraph.runtime import Runtime

from .._housekeeper import AsyncHousekeeper, Housekeeper, check_tokens
from .._location import Path
from .._session import Session
from .._store import Store
from .._waiting import written
from ..errors import BadSettings, NoSuchSession
from ..types import Message, RecallBounds
from ._changes import with_changes
from ._mirror import Mirror, mirrored
from ._models import ask, ask_async, name_of, window_of

_Request = ModelRequest[Any]
_Response = ModelResponse[Any]
_Runtime = Runtime[Any] | ToolRuntime[Any, Any]

# A thread beyond these has its transcript read again when it next runs.
_THREADS_KNOWN = 256


@dataclass(frozen=True)
class _Thread:
    session: Session
    mirror: Mirror
    # The model of its last call, since the hook after a run is not told the agent's model.
    model: BaseChatModel | None


def _chat_model(option: str, model: str | BaseChatModel) -> BaseChatModel:
    if isinstance(model, str):
        return init_chat_model(model)
    if not hasattr(model, "bind_tools"):
        raise BadSettings(f"{option}: it must be a chat model, or the name of one")
    return model


class TurnstoreMiddleware(AgentMiddleware[AgentState[Any], Any]):
    """Records an agent's messages in a store, and keeps its model calls within the window.

    Use it in place of `SummarizationMiddleware`. It changes only what the model is sent, and never
    removes messages from the agent's state.

    - `path`: a folder, a `postgres://` URL, the URL of `turnstore serve`, or an open `Store`.
    - `window`: the context window of the agent's model, in tokens. The default is
      `max_input_tokens` in that model's profile.
    - `model`: a chat model, or its name, to write notes and summaries. The default is the agent's.
    - `model_window`: the context window of `model`. The default is the one in its profile, or else
      `window`.
    - `named_models`: chat models for the model names in the store's settings.
    - `recall`: `False` to leave out the tool `recall`, or limits such as `{"scope": "session"}`.
    - `session`: the session's key, or a function that gets LangGraph's runtime and returns the key.
      The default is the run's `thread_id`.
    - `workspace`: the name of the store's workspace that holds the memory files.
    - `overhead`: your own count of the tokens in the system prompt and tools.
    """

    def __init__(
        self,
        path: Path | Store,
        *,
        window: int | None = None,
        model: str | BaseChatModel | None = None,
        model_window: int | None = None,
        named_models: Mapping[str, str | BaseChatModel] | None = None,
        recall: bool | RecallBounds = True,
        session: str | Callable[[Any], str] | None = None,
        workspace: str | None = None,
        overhead: int | None = None,
    ) -> None:
        check_tokens(1, window=window, model_window=model_window)
        check_tokens(0, overhead=overhead)
        if model is None and model_window is not None:
            raise BadSettings("model_window needs a model")
        self._window, self._key = window, session
        self._model = None if model is None else _chat_model("model", model)
        self._named = {name: _chat_model(name, it) for name, it in (named_models or {}).items()}
        if self._model is not None:
            model_window = model_window or window_of(self._model)
        self._options = {
            "flush_window": model_window,
            "summary_window": model_window,
            "workspace": workspace,
            "overhead": overhead,
        }
        self._threads: OrderedDict[str, _Thread] = OrderedDict()
        self._lock = threading.Lock()
        self._owns_store = not isinstance(path, Store)
        self._store = path if isinstance(path, Store) else Store(path)
        self.tools = (
            [] if recall is False else [self._recall_tool({} if recall is True else recall)]
        )

    def close(self) -> None:
        """Closes the store, unless it was passed in as a `Store`."""
        if self._owns_store:
            self._store.close()

    def wrap_model_call(
        self, request: _Request, handler: Callable[[_Request], _Response]
    ) -> _Response:
        housekeeper = Housekeeper(**self._housekeeping(request.model, ask))
        thread = self._record(request.runtime, request.state["messages"], request.model)
        if not thread.mirror.marks:
            return handler(request)
        return housekeeper.call(thread.session, lambda it: handler(_fitted(request, thread, it)))

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> _Response:
        housekeeper = AsyncHousekeeper(**self._housekeeping(request.model, ask_async))
        state = request.state["messages"]
        thread = await written(self._record, request.runtime, state, request.model)
        if not thread.mirror.marks:
            return await handler(request)

        async def send(context: list[Message]) -> _Response:
            return await handler(await asyncio.to_thread(_fitted, request, thread, context))

        return await housekeeper.call(thread.session, send)

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        thread = self._record(runtime, state["messages"], None)
        if thread.model is not None and thread.mirror.marks:
            Housekeeper(**self._housekeeping(thread.model, ask)).after_reply(thread.session)

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        thread = await written(self._record, runtime, state["messages"], None)
        if thread.model is not None and thread.mirror.marks:
            housekeeper = AsyncHousekeeper(**self._housekeeping(thread.model, ask_async))
            await housekeeper.after_reply(thread.session)

    def _housekeeping(self, agents: BaseChatModel, call: Callable[..., object]) -> dict[str, Any]:
        window = self._window or window_of(agents)
        if window is None:
            raise BadSettings("window: give one, since the model's profile has no max_input_tokens")
        model = agents if self._model is None else self._model
        return {
            "window": window,
            "model": partial(call, model),
            "model_name": name_of(model),
            "named_models": {name: partial(call, it) for name, it in self._named.items()},
            **self._options,
        }

    def _record(
        self, runtime: _Runtime, messages: Sequence[BaseMessage], model: BaseChatModel | None
    ) -> _Thread:
        session = self._session(runtime, messages)
        # It is put back only on success, so that a write that failed halfway is not trusted.
        with self._lock:
            known = self._threads.pop(session.key, _Thread(session, Mirror(), None))
        mirror = mirrored(session, messages, known.mirror)
        thread = _Thread(session, mirror, known.model if model is None else model)
        with self._lock:
            self._threads[session.key] = thread
            if len(self._threads) > _THREADS_KNOWN:
                self._threads.popitem(last=False)
        return thread

    def _session(self, runtime: _Runtime, messages: Sequence[BaseMessage]) -> Session:
        run = runtime.execution_info
        key = (
            self._key(runtime)
            if callable(self._key)
            else self._key or (run.thread_id if run else None)
        )
        if key is None:
            raise BadSettings(
                'the run has no thread_id: pass {"configurable": {"thread_id": ...}} as config, '
                "or give TurnstoreMiddleware a session"
            )
        # An agent inside another graph inherits the thread_id, but has a conversation of its own.
        # Its task's id is new in each run, whereas its first message lasts as long as its history.
        outer = [it.partition(":")[0] for it in run.checkpoint_ns.split("|")[:-1]] if run else []
        if outer and messages:
            first = hashlib.blake2b(str(messages[0].id).encode(), digest_size=8).hexdigest()
            key = "/".join([str(key), *outer, first])
        return self._store.session(str(key), dialect="langchain")

    def _recall_tool(self, bounds: RecallBounds) -> StructuredTool:
        def answer(runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
            session = self._session(runtime, runtime.state["messages"])
            call = {"type": "tool_call", "id": "-", "name": "recall", "args": arguments}
            with suppress(NoSuchSession):
                return str(session.answer_recall(call, **bounds)["data"]["content"])
            return "There is no earlier conversation."

        it = self._store.tool("recall", "langchain")["function"]
        # With no coroutine, LangChain runs it on a thread for an asynchronous agent.
        return StructuredTool(
            name=it["name"],
            description=it["description"],
            args_schema=it["parameters"],
            func=answer,
        )


def _fitted(request: _Request, thread: _Thread, context: list[Message]) -> _Request:
    state = request.state["messages"]
    messages: Sequence[BaseMessage]
    if request.messages == state:
        messages = messages_from_dict(context)
    else:
        entries = thread.session.context()
        messages = with_changes(entries, thread.mirror.revisions, state, request.messages)
    thread.mirror.check(thread.session)
    return request.override(messages=cast("list[AnyMessage]", messages))
