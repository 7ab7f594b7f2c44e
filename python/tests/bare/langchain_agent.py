"""examples/langchain_agent.py without turnstore, to count the lines that turnstore adds."""

import sys
from pathlib import Path

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver


def read(name: str) -> str:
    """Reads a file in this folder."""
    file = Path(Path(name).name)
    return file.read_text(errors="replace") if file.is_file() else "There is no such file."


agent = create_agent(
    sys.argv[1],
    tools=[read],
    checkpointer=InMemorySaver(),
)

for line in filter(str.strip, sys.stdin):
    question = {"role": "user", "content": line}
    state = agent.invoke({"messages": [question]}, {"configurable": {"thread_id": "reader"}})
    print(state["messages"][-1].text, flush=True)
