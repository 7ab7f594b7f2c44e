"""Run by .ci/python where the wheel is the only package, outside the checkout."""

import asyncio
import importlib
import sys
from pathlib import Path

import turnstore
from turnstore import AsyncHousekeeper, Housekeeper, Store

package = Path(turnstore.__file__).parent
assert package.is_relative_to(sys.prefix)
assert (package / "py.typed").exists()

with Store("chats") as store, Store("chats", read_only=True) as reader:
    chat = store.session("chat", dialect="anthropic")
    housekeeper = Housekeeper(4000, lambda step: "Questions were answered.")
    for turn in range(40):
        chat.append([{"role": "user", "content": f"Question {turn}"}])
        chat.append(
            [housekeeper.call(chat, lambda _: {"role": "assistant", "content": "So. " * 99})]
        )
    done = asyncio.run(AsyncHousekeeper(32_000).before_model_call(chat))
    assert "Questions were answered." in str(done["messages"][0])
    assert reader.session("chat").recall("question 3")["hits"][0]["text"] == "Question 3"

for module, extra in (("langchain", "langchain"), ("openai_agents", "openai-agents")):
    try:
        importlib.import_module(f"turnstore.{module}")
    except ModuleNotFoundError as error:
        assert f"turnstore[{extra}]" in str(error), error
    else:
        sys.exit(f"turnstore.{module} was imported, though its packages should be missing")
