"""Both housekeepers, with functions in place of a model."""

import asyncio
import contextvars
import json
import signal
import threading

import pytest
from support import NOTE, WINDOW, assistant, asynchronous, settings_file, shaped, turns, user

from turnstore import Answer, AsyncHousekeeper, Housekeeper, Session, Store, errors, types

TOO_LONG = "prompt is too long: 9000 tokens > 8000 maximum"


def calling(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {
        **assistant(None),
        "tool_calls": [{"id": "a", "type": "function", "function": function}],
    }


def keep_house(step):
    shaped(types.CallModel, step)
    if step["purpose"] == "summary":
        return assistant("A summary.")
    if step["messages"][-1]["role"] == "tool":
        return [assistant("NO_REPLY")]
    return calling("remember", text=NOTE)


def awaited(function):
    return function and (lambda it: asyncio.to_thread(function, it))


class Driven:
    """An `AsyncHousekeeper` with the face of a `Housekeeper`."""

    def __init__(self, window, model=None, named_models=None, run_tool=None, **options):
        named = {name: awaited(it) for name, it in (named_models or {}).items()}
        options |= {"named_models": named, "run_tool": awaited(run_tool)}
        self.inner = AsyncHousekeeper(window, awaited(model), **options)
        self.loop = asyncio.new_event_loop()

    def __del__(self):
        self.loop.close()

    def call(self, session, send):
        return self.loop.run_until_complete(self.inner.call(session, awaited(send)))

    def __getattr__(self, name):
        return lambda *args: self.loop.run_until_complete(getattr(self.inner, name)(*args))


@pytest.fixture(params=[Housekeeper, Driven])
def keeper(request):
    return request.param


@pytest.fixture
def hang():
    """Blocks its caller until the test is over."""
    over = threading.Event()
    yield over.wait
    over.set()


def filled(store, count=32):
    chat = store.session("chat", dialect="openai-chat")
    chat.append(turns(count))
    return chat


def outcomes(chat):
    assert chat.row()["open_flush"] is None
    return [flush["outcome"] for flush in chat.flushes()]


def test_the_steps_can_be_taken_by_hand(store):
    chat = filled(store)
    step, purposes = chat.housekeep(WINDOW, "before_call"), []
    while step["step"] == "call_model":
        purposes.append(step["purpose"])
        step = chat.housekeep(WINDOW, "before_call", ticket=step["ticket"], answer=keep_house(step))
    assert purposes[:3] == ["flush", "flush", "summary"]
    assert shaped(types.Done, step)["messages"] == chat.context(messages_only=True)
    assert shaped(types.Flush, step["flushed"]) == chat.flushes()[0]
    assert shaped(types.Compaction, step["compaction"]) == chat.compactions()[0]


def test_a_due_compaction_flushes_first(store, keeper):
    chat = filled(store)
    housekeeper = keeper(WINDOW, keep_house, model_name="small")
    done = housekeeper.before_model_call(chat.expecting(0))
    assert chat.notes(done["flushed"]["flush"])["notes"] == [NOTE]
    assert done["compaction"]["summarised_by"] == "small"
    assert "A summary." in done["messages"][0]["content"]
    assert housekeeper.before_model_call(chat) == {"step": "done", "messages": done["messages"]}


def test_each_occasion_does_its_part(embedded, keeper):
    chat, housekeeper = filled(embedded, 1), keeper(WINDOW, keep_house)
    assert housekeeper.after_reply(chat) is None
    assert housekeeper.flush_now(chat)["notes"] == 1
    chat.append(turns(15))
    assert housekeeper.flush_now(chat) is None
    assert housekeeper.compact_now(chat)["compaction"]["trigger"] == "manual"
    chat.append(turns(20))
    assert housekeeper.after_reply(chat)["phase"] == "post_reply"
    assert housekeeper.after_overflow(chat, 9000)["compaction"]["tokens_before"] == 9000
    with pytest.raises(errors.NoSuchSession):
        housekeeper.before_model_call(embedded.session("other"))


def test_with_no_model_all_is_chosen_by_rule(embedded, keeper):
    done = keeper(WINDOW).before_model_call(filled(embedded))
    assert done["flushed"]["outcome"] == "completed"
    assert done["compaction"]["summarised_by"] == "extractive"


def test_a_failed_flush_is_logged_and_a_failed_summary_is_raised(embedded, keeper, caplog):
    def fail(step):
        raise OSError(NOTE)

    chat = filled(embedded)
    assert keeper(WINDOW, fail).after_reply(chat)["outcome"] == "failed"
    assert chat.notes(chat.flushes()[0]["flush"])["error"] == f"OSError: {NOTE}"
    assert ("failed" in caplog.text, NOTE in caplog.text) == (True, False)
    with pytest.raises(errors.ModelFailed) as raised:
        keeper(WINDOW, fail).before_model_call(chat)
    assert isinstance(raised.value.__cause__, OSError)
    assert chat.context(messages_only=True) == turns(32)


def test_an_answer_carries_its_usage_and_may_be_cut_off(embedded, keeper):
    def counted(step):
        return Answer(keep_house(step), {"prompt_tokens": 50, "completion_tokens": 5})

    chat = filled(embedded)
    with pytest.raises(errors.ModelFailed):
        keeper(WINDOW, lambda step: Answer(keep_house(step), cut_off=True)).compact_now(chat)
    keeper(WINDOW, counted).compact_now(chat)
    assert {it["purpose"]: it["output"] // it["calls"] for it in chat.usage()}["summary"] == 5


@pytest.mark.parametrize("answer", [None, object(), 7])
def test_an_answer_that_is_no_message_is_refused_and_leaves_nothing_open(embedded, keeper, answer):
    chat = filled(embedded)
    with pytest.raises(errors.BadRequest):
        keeper(WINDOW, lambda step: answer).after_reply(chat)
    assert outcomes(chat) == ["interrupted"]


@pytest.mark.parametrize("known", [True, False])
def test_a_flush_calls_only_its_named_model_and_a_summary_falls_back(tmp_path, keeper, known):
    calls = set()

    def model(name):
        return lambda step: calls.add((name, step["purpose"])) or keep_house(step)

    config = settings_file(tmp_path, model="local/small", memoryFlush={"model": "local/small"})
    named = {"local/small" if known else "local/other": model("named")}
    with Store(tmp_path / "store", config=config) as store:
        done = keeper(WINDOW, model("own"), named_models=named).before_model_call(filled(store))
    assert done["flushed"]["outcome"] == ("completed" if known else "failed")
    assert done["compaction"]["summarised_by"] == ("local/small" if known else "runtime")
    assert calls == ({("named", "flush"), ("named", "summary")} if known else {("own", "summary")})


def test_a_providers_own_tool_is_run(embedded, keeper):
    def model(step):
        seen.append(step["messages"][-1])
        return assistant("NO_REPLY") if ran else calling("save", fact="Tabs")

    def run_tool(step):
        ran.append(shaped(types.ToolCall, shaped(types.RunTool, step)["call"]))
        return "Kept."

    ran, seen = [], []
    save = {"name": "save", "description": "Saves a fact.", "parameters": {"type": "object"}}
    plan = {"persists": "tools", "tools": [save]}
    flush = keeper(WINDOW, model, plan=plan, run_tool=run_tool).after_reply(filled(embedded))
    assert flush["outcome"] == "completed"
    assert [(it["name"], json.loads(it["arguments"])) for it in ran] == [("save", {"fact": "Tabs"})]
    assert seen[-1]["content"] == "Kept."


def test_a_model_may_speak_another_dialect_or_share_the_cache(embedded, keeper):
    def model(step):
        steps.append(step)
        return assistant("NO_REPLY")

    steps, chat = [], filled(embedded)
    keeper(WINDOW, model, model_dialect="anthropic").after_reply(chat)
    chat.reset()
    chat.append(turns(32))
    keeper(WINDOW, model, share_cache=True, tools=["read", "remember"]).after_reply(chat)
    assert "input_schema" in steps[0]["tools"][0]
    assert steps[1]["share_cache"]
    assert steps[1]["messages"][:64] == turns(32)


def test_the_wait_for_a_flush_ends_at_its_deadline(tmp_path, keeper, hang):
    config = settings_file(tmp_path, memoryFlush={"timeoutSeconds": 1})
    with Store(tmp_path / "store", config=config) as store:
        flush = keeper(WINDOW, lambda step: hang()).after_reply(filled(store))
    assert (flush["outcome"], flush["ended_by"]) == ("failed", "deadline")


def test_the_wait_for_a_flush_ends_when_the_user_speaks(store, keeper, hang):
    def model(step):
        chat.append([user("One more thing.")])
        hang()

    chat = filled(store)
    assert keeper(WINDOW, model).after_reply(chat)["outcome"] == "interrupted"


def test_a_refusal_for_length_is_recovered_from(store, keeper):
    def send(messages):
        sizes.append(len(json.dumps(messages)))
        if len(sizes) == 1:
            raise RuntimeError(TOO_LONG)
        return "Reply"

    chat, sizes = filled(store, 20), []
    assert keeper(WINDOW, keep_house).call(chat, send) == "Reply"
    assert sizes[1] < sizes[0] / 2
    assert [(it["trigger"], it["tokens_before"]) for it in chat.compactions()] == [
        ("overflow", 9000)
    ]


def test_other_errors_pass_through_and_endless_refusals_end(embedded, keeper):
    def raising(text):
        def send(messages):
            raise RuntimeError(text)

        return send

    chat, housekeeper = filled(embedded, 20), keeper(WINDOW, keep_house)
    with pytest.raises(RuntimeError, match="Overloaded"):
        housekeeper.call(chat, raising("Overloaded"))
    assert chat.compactions() == []
    with pytest.raises((errors.ContextOverflow, RuntimeError)) as raised:
        housekeeper.call(chat, raising(TOO_LONG))
    assert TOO_LONG in (str(raised.value), str(raised.value.__context__))
    assert 1 <= len(chat.compactions()) <= 3


def test_ctrl_c_interrupts_a_flush(store, hang, request):
    # A shell starts its background jobs with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def model(step):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        hang()

    chat = filled(store)
    with pytest.raises(KeyboardInterrupt):
        Housekeeper(WINDOW, model).before_model_call(chat)
    assert (outcomes(chat), chat.compactions()) == (["interrupted"], [])


@pytest.mark.parametrize("lost", [1, 2])
def test_ctrl_c_that_loses_a_reply_leaves_nothing_open(embedded, monkeypatch, lost):
    def housekeep(*args, **kwargs):
        steps.append(real(*args, **kwargs))
        if len(steps) == lost:
            raise KeyboardInterrupt
        return steps[-1]

    chat, steps, real = filled(embedded), [], Session.housekeep
    monkeypatch.setattr(Session, "housekeep", housekeep)
    with pytest.raises(KeyboardInterrupt):
        Housekeeper(WINDOW, keep_house).after_reply(chat)
    assert outcomes(chat) == ["interrupted"]


def test_a_flushs_thread_has_the_callers_context(embedded):
    variable, seen = contextvars.ContextVar("variable"), set()
    variable.set("the caller's")
    housekeeper = Housekeeper(WINDOW, lambda step: seen.add(variable.get()) or keep_house(step))
    housekeeper.after_reply(filled(embedded))
    assert seen == {"the caller's"}


@pytest.mark.parametrize(
    ("purpose", "outcome"), [("flush", "interrupted"), ("summary", "completed")]
)
@asynchronous
async def test_cancelling_cancels_the_model_and_commits_nothing(store, purpose, outcome):
    async def model(step):
        if step["purpose"] == purpose:
            called.set_result(asyncio.current_task())
            await asyncio.Event().wait()
        return keep_house(step)

    chat, called = filled(store), asyncio.get_running_loop().create_future()
    keeping = asyncio.create_task(AsyncHousekeeper(WINDOW, model).before_model_call(chat))
    call = await called
    keeping.cancel()
    with pytest.raises(asyncio.CancelledError):
        await keeping
    assert call.cancelled()
    assert (outcomes(chat), chat.compactions()) == ([outcome], [])


@asynchronous
async def test_no_request_is_made_on_the_event_loop(embedded, monkeypatch):
    def request(store, fields):
        threads.setdefault(fields["op"], set()).add(threading.current_thread())
        if fields["op"] == "row":
            watched.set()
        return real(store, fields)

    async def model(step):
        await asyncio.to_thread(watched.wait)
        return keep_house(step)

    async def send(messages):
        if "read_error" not in threads:
            raise RuntimeError(TOO_LONG)

    chat, threads, watched, real = filled(embedded), {}, threading.Event(), Store.request
    monkeypatch.setattr(Store, "request", request)
    await AsyncHousekeeper(WINDOW, model).call(chat, send)
    assert threads.keys() == {"housekeep", "check", "row", "read_error"}
    assert threading.current_thread() not in set.union(*threads.values())


def test_a_function_of_the_wrong_kind_is_named(embedded):
    async def model(step):
        return keep_house(step)

    chat = filled(embedded)
    with pytest.raises(errors.BadSettings, match="needs an AsyncHousekeeper"):
        Housekeeper(WINDOW, model).after_reply(chat)
    with pytest.raises(errors.BadSettings, match="needs async functions"):
        asyncio.run(AsyncHousekeeper(WINDOW, keep_house).after_reply(chat))
    assert outcomes(chat) == ["interrupted"] * 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"window": 0}, "window"),
        ({"window": None}, "window"),
        ({"window": WINDOW, "model": "gpt"}, "model"),
        ({"window": WINDOW, "named_models": {"x": keep_house}}, "need a model"),
        ({"window": WINDOW, "overheat": 5}, "overheat"),
    ],
)
def test_a_wrong_option_is_named(options, cause):
    with pytest.raises(errors.BadSettings, match=cause):
        Housekeeper(**options)


def test_a_later_settings_file_is_laid_over_an_earlier_one(tmp_path):
    (tmp_path / "ours").mkdir()
    first = settings_file(tmp_path, memoryFlush={"model": "local/first", "prompt": "FIRST"})
    second = settings_file(tmp_path / "ours", memoryFlush={"model": "local/second"})
    with Store(tmp_path / "store", config=[first, second]) as store:
        step = filled(store).housekeep(WINDOW, "before_reset")
    assert step["model"] == "local/second"
    assert "FIRST" in step["messages"][-1]["content"]
