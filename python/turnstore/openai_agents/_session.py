"""The SDK's `Session` protocol, its hooks and its model input filter."""

import asyncio
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from agents import (
    Agent,
    FunctionTool,
    Model,
    ModelResponse,
    ModelSettings,
    RunContextWrapper,
    RunHooks,
)
from agents.items import TResponseInputItem
from agents.memory import (
    SessionABC,
    SessionSettings,
    coerce_session_settings,
    resolve_session_limit,
)
from agents.run_config import CallModelData, ModelInputData

from .._embedded import logger
from .._housekeeper import check_tokens
from .._location import Path, located, resolved
from .._session import Session
from .._store import Store
from .._waiting import written
from ..errors import BadSettings, MustReopen, NoSuchSession
from ..types import Compaction, Message, Outcome, RecallBounds, TokenCounter
from ._calls import DIALECT, ask, name_of, usage_of
from ._keeping import Keeping
from ._model_input import fingerprint

if TYPE_CHECKING:
    from typing_extensions import Unpack

# A response, and the model that its agent names.
_Call = tuple[ModelResponse, object]


class _UsageHooks(RunHooks[Any]):
    """The SDK keeps usage out of its items, so it waits here until they are appended."""

    def __init__(self) -> None:
        self.waiting: list[_Call] = []

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        self.waiting.append((response, agent.model))

    def forget(self) -> None:
        """A report from before a compaction must not be appended after it."""
        self.waiting = []


def _usage(responses: list[_Call], items: list[Message]) -> dict[str, Any] | None:
    """The usage of the response that gave these items, ignoring failed runs and nested agents."""
    marks = {fingerprint(item) for item in items} if responses else set()
    for response, model in reversed(responses):
        if any(fingerprint(cast(Message, item)) in marks for item in response.to_input_items()):
            return usage_of(response, model)
    return None


class TurnstoreSession(SessionABC):
    """A session for the OpenAI Agents SDK, to use in place of `SQLiteSession`.

    `session_id` is the session's key. `path` is a folder, a `postgres://` URL, the URL of
    `turnstore serve`, or an open `Store`. The store is opened on first use. Only `recall_tool` and
    `close` block the event loop.

    To keep the context within the model's window, set `window`, and pass this session's `hooks` and
    `input_filter` to the runner.

    - `window`: the context window of the agent's model, in tokens.
    - `model`, `model_settings`: the model that writes notes and summaries, and its settings. With
      no model there is no flush, and summaries are extracted from the text.
    - `named_models`: models for the names in the store's settings. If those set
      `memoryFlush.model`, only the model of that name may run a flush.
    - `flush_window`: the context window of the model that runs flushes. The default is `window`.
    - `workspace`: the name of the store's workspace that holds the memory files.
    - `overhead`: your own count of the tokens in the agent's instructions and tools.
    - `config`, `token_counter`: the `Store` options of the same names.
    - `session_settings`: the SDK's own settings, whose `limit` is the default for `get_items`.
    """

    def __init__(
        self,
        session_id: str,
        path: Path | Store,
        *,
        session_settings: SessionSettings | dict[str, Any] | None = None,
        config: Path | None = None,
        window: int | None = None,
        model: Model | None = None,
        model_settings: ModelSettings | None = None,
        named_models: Mapping[str, Model] | None = None,
        flush_window: int | None = None,
        workspace: str | None = None,
        overhead: int | None = None,
        token_counter: TokenCounter | None = None,
    ) -> None:
        check_tokens(1, window=window, flush_window=flush_window)
        check_tokens(0, overhead=overhead)
        if model is not None and not isinstance(model, Model):
            raise BadSettings("model: it must be a Model, as from MultiProvider().get_model(name)")
        if model is not None and window is None:
            raise BadSettings("model: it is only used for compaction, so give a window too")
        if model is None and (named_models or model_settings or flush_window or workspace):
            raise BadSettings(
                "named_models, model_settings, flush_window and workspace need a model"
            )
        if overhead is not None and window is None:
            raise BadSettings("overhead: it is only used for compaction, so give a window too")
        for name, given in (("config", config), ("token_counter", token_counter)):
            if given is not None and isinstance(path, Store):
                raise BadSettings(f"{name}: give it to the Store, which is already open")

        self.session_id = session_id
        self.session_settings = coerce_session_settings(session_settings or SessionSettings())
        self._path = path if isinstance(path, Store) else located(path)
        self._config = None if config is None else resolved(config)
        self._token_counter = token_counter
        self._has_warned = False
        self._store: Store | None = None
        self._is_closed = False
        self._opening = threading.Lock()
        self._hooks = _UsageHooks()
        # With no model there is no flush, and the log should say that this is why.
        options: dict[str, Any] = {"plan": {"persists": "none"}}
        if model is not None:
            settings = model_settings or ModelSettings()
            named = (named_models or {}).items()
            options = {
                "model": partial(ask, model, settings),
                "model_name": name_of(model),
                "named_models": {name: partial(ask, it, settings) for name, it in named},
                "flush_window": flush_window or window,
                "summary_window": window,
                "workspace": workspace,
            }
        options["overhead"] = overhead
        self._keeping = None if window is None else Keeping(window, options)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """Returns the context: any summaries, and the items that compactions have kept.

        With a `limit`, it returns that many of the newest items exactly as they were stored, even
        if they have since been trimmed or summarised.
        """
        limit = resolve_session_limit(limit, self.session_settings)

        def read() -> list[Message]:
            session = self._session()
            try:
                if limit is None:
                    return session.context(raw=True, messages_only=True)
                # The runner compares such a tail with what it wrote, and then pops it. In the
                # context, a trim or a summary may have taken an item's place.
                return session.transcript(limit=max(limit, 0), silent=True, messages_only=True)
            except NoSuchSession:
                return []

        return cast("list[TResponseInputItem]", await asyncio.to_thread(read))

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Appends the items in one commit, with the usage of the call that made them."""
        if not items:
            return
        messages = cast("list[Message]", items)
        responses, self._hooks.waiting = self._hooks.waiting, []
        appended = await written(
            lambda: self._session().append(messages, usage=_usage(responses, messages))
        )
        # Once is enough: under an `EncryptedSession`, every item would bring the same warning.
        if "warnings" in appended and not self._has_warned:
            self._has_warned = True
            logger.warning("session %r: %s", self.session_id, "; ".join(appended["warnings"]))

    async def pop_item(self) -> TResponseInputItem | None:
        """Withdraws the last item and returns it, or `None` if there is none. The log keeps it."""
        try:
            return cast("TResponseInputItem | None", await written(lambda: self._session().pop()))
        except NoSuchSession:
            return None

    async def clear_session(self) -> None:
        """Starts an empty conversation. The log keeps the old one."""
        with suppress(NoSuchSession):
            await written(lambda: self._session().reset())

    @property
    def hooks(self) -> RunHooks[Any]:
        """Pass these to the runner as `hooks`, so that each model call's usage is recorded."""
        return self._hooks

    async def input_filter(self, data: CallModelData[Any]) -> ModelInputData:
        """Flushes and compacts before a model call, if a compaction is due.

        Pass it as `call_model_input_filter` in the `RunConfig`. It needs a `window`.
        """
        keeping = self._with_window("input_filter")
        items = await keeping.before_model_call(
            await asyncio.to_thread(self._session),
            cast("list[Message]", data.model_data.input),
            self._hooks.forget,
        )
        return ModelInputData(cast("list[TResponseInputItem]", items), data.model_data.instructions)

    def recall_tool(self, **bounds: "Unpack[RecallBounds]") -> FunctionTool:
        """Returns the tool `recall`, to add to the agent's `tools`.

        With it, the model can search its history and notes, and read the messages behind a summary.
        The default `scope` is "owner".
        """

        def answer(arguments: str) -> str:
            call = {"type": "function_call", "call_id": "-", "name": "recall"}
            result = self._session().answer_recall({**call, "arguments": arguments}, **bounds)
            return str(result["output"])

        async def run(_context: Any, arguments: str) -> str:
            try:
                return await asyncio.to_thread(answer, arguments)
            except NoSuchSession:
                return "There is no earlier conversation."

        it = self._opened().tool("recall", DIALECT)
        name, description, parameters = it["name"], it["description"], it["parameters"]
        return FunctionTool(name, description, parameters, run, strict_json_schema=False)

    async def memory(self, max_tokens: int) -> str:
        """Returns the newest saved notes that fit in `max_tokens`, for the agent's instructions.

        The text is empty if there are no notes.
        """
        try:
            return await asyncio.to_thread(lambda: self._session().memory(max_tokens))
        except NoSuchSession:
            return ""

    async def after_reply(self) -> Outcome | None:
        """Runs a flush if one is due, and returns its outcome, or `None` if none ran.

        Call it once the user has the reply. You can run it as a background task, and the user's
        next message then interrupts the flush.
        """
        keeping = self._with_window("after_reply")
        return await keeping.after_reply(await asyncio.to_thread(self._session))

    async def after_overflow(self, tokens: int | None = None) -> Compaction:
        """Frees room after a run has failed because the provider refused its context as too long.

        `tokens` is the provider's count, if its error has one. The runner has saved the run's
        input by then, so go on by running the agent with `[]`. If that is refused too, call this
        again: it raises `ContextOverflow` once there is nothing left to free.
        """
        keeping = self._with_window("after_overflow")
        self._hooks.forget()
        return await keeping.after_overflow(await asyncio.to_thread(self._session), tokens)

    def close(self) -> None:
        """Closes the store, unless it was passed in as a `Store`."""
        with self._opening:
            self._is_closed = True
            if self._store is not None:
                self._store.close()

    def _with_window(self, wanted: str) -> Keeping:
        if self._keeping is None:
            raise BadSettings(f"{wanted} needs a TurnstoreSession that was given a window")
        return self._keeping

    def _session(self) -> Session:
        return self._opened().session(self.session_id, dialect=DIALECT)

    def _opened(self) -> Store:
        if self._store is None or self._is_closed:
            with self._opening:
                if self._is_closed:
                    raise MustReopen("the session is closed")
                if isinstance(self._path, Store):
                    return self._path
                self._store = self._store or Store(
                    self._path, config=self._config, token_counter=self._token_counter
                )
        return self._store
