"""A tool loop with the anthropic SDK, on a model that signs its thinking."""

from typing import Any

from anthropic import Anthropic, AnthropicBedrock, AnthropicVertex
from anthropic.types import Message
from task import API_KEY, INSTRUCTIONS, Task


def client_for(task: Task) -> Anthropic | AnthropicBedrock | AnthropicVertex:
    """In the clouds, each variant is a tenant of its own."""
    tenant = task.variant.replace(" ", "")
    if "bedrock" in task.variant:
        return AnthropicBedrock(
            base_url=task.url, aws_region="eu-west-1", aws_access_key=tenant, aws_secret_key=API_KEY, max_retries=0
        )
    if "vertex" in task.variant:
        return AnthropicVertex(
            base_url=f"{task.url}/v1", region="global", project_id=tenant, access_token=API_KEY, max_retries=0
        )
    return Anthropic(base_url=task.url, api_key=API_KEY, max_retries=0)


def main(task: Task) -> None:
    client = client_for(task)
    request: dict[str, Any] = {
        "model": "claude-opus-5-5",
        "max_tokens": 2048,
        "system": INSTRUCTIONS,
        "cache_control": {"type": "ephemeral"},
        "messages": [{"role": "user", "content": task.question}],
        "tools": [
            {
                "name": tool.name,
                "description": tool.description,
                "input_schema": tool.schema,
            }
            for tool in task.tools
        ],
    }

    def respond() -> Message:
        if not task.streams:
            message: Message = client.messages.create(**request)
            return message
        with client.messages.stream(**request) as stream:
            return stream.get_final_message()

    while (message := respond()).stop_reason == "tool_use":
        results = [
            {
                "type": "tool_result",
                "tool_use_id": block.id,
                "content": task.run_tool(block.name, block.input),
            }
            for block in message.content
            if block.type == "tool_use"
        ]
        request["messages"] += [
            {"role": "assistant", "content": message.content},
            {"role": "user", "content": results},
        ]
    task.report("".join(block.text for block in message.content if block.type == "text"))


if __name__ == "__main__":
    main(Task.from_command_line())
