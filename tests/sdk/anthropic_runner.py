"""The anthropic SDK's tool runner, which keeps its conversation in a thread at the provider."""

from typing import Any

from anthropic import Anthropic, beta_tool
from task import API_KEY, INSTRUCTIONS, Task, Tool


def runnable(task: Task, tool: Tool) -> Any:
    def invoke(**arguments: object) -> str:
        return task.run_tool(tool.name, arguments)

    return beta_tool(invoke, name=tool.name, description=tool.description, input_schema=tool.schema)


def main(task: Task) -> None:
    client = Anthropic(base_url=task.url, api_key=API_KEY, max_retries=0)
    request: dict[str, Any] = {
        "model": "claude-opus-5-5",
        "max_tokens": 2048,
        "system": INSTRUCTIONS,
        "cache_control": {"type": "ephemeral"},
        "messages": [{"role": "user", "content": task.question}],
        "tools": [runnable(task, tool) for tool in task.tools],
        "stream": task.streams,
    }
    message = client.beta.messages.tool_runner(**request).until_done()
    task.report("".join(block.text for block in message.content if block.type == "text"))


if __name__ == "__main__":
    main(Task.from_command_line())
