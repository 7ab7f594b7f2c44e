"""Answers each line of its input with a LangChain agent, which may read the files in this folder.

pip install './python[langchain]' langchain-openai
OPENAI_API_KEY=... python examples/langchain_agent.py openai:gpt-5.1
"""

import sys
from pathlib import Path

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

from turnstore.langchain import TurnstoreMiddleware


def read(name: str) -> str:
    """Reads a file in this folder."""
    file = Path(Path(name).name)
    return file.read_text(errors="replace") if file.is_file() else "There is no such file."


agent = create_agent(
    sys.argv[1],
    tools=[read],
    checkpointer=InMemorySaver(),
    # The window may be less than the model's, which makes each call cheaper.
    middleware=[TurnstoreMiddleware("chats", window=32_000)],
)

for line in filter(str.strip, sys.stdin):
    question = {"role": "user", "content": line}
    state = agent.invoke({"messages": [question]}, {"configurable": {"thread_id": "reader"}})
    print(state["messages"][-1].text, flush=True)
