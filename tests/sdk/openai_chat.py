"""A tool loop with the openai SDK's Chat Completions, plain or through its stream helper."""

import json
from typing import Any

from openai import OpenAI
from openai.types.chat import ChatCompletionMessage, ChatCompletionToolParam
from task import API_KEY, INSTRUCTIONS, Task


def main(task: Task) -> None:
    client = OpenAI(base_url=f"{task.url}/v1", api_key=API_KEY, max_retries=0)
    tools: list[ChatCompletionToolParam] = [
        {
            "type": "function",
            "function": {
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.schema,
            },
        }
        for tool in task.tools
    ]
    messages: list[Any] = [
        {"role": "system", "content": INSTRUCTIONS},
        {"role": "user", "content": task.question},
    ]

    def complete() -> ChatCompletionMessage:
        completions = client.chat.completions
        if not task.streams:
            return completions.create(model="gpt-5.6", messages=messages, tools=tools).choices[0].message
        with completions.stream(model="gpt-5.6", messages=messages, tools=tools) as stream:
            return stream.get_final_completion().choices[0].message

    while (message := complete()).tool_calls:
        messages.append(message)
        for call in message.tool_calls:
            assert call.type == "function"
            result = task.run_tool(call.function.name, json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    task.report(message.content)


if __name__ == "__main__":
    main(Task.from_command_line())
