"""One call with each official SDK, which finds its base URL in the environment."""

import os
from typing import Any

from anthropic import Anthropic
from google.genai import Client, types
from openai import OpenAI
from task import API_KEY, Task


def definitions(task: Task, schema_key: str) -> list[Any]:
    return [{"name": tool.name, "description": tool.description, schema_key: tool.schema} for tool in task.tools]


def with_openai(task: Task) -> str | None:
    functions = definitions(task, "parameters")
    completion = OpenAI(api_key=API_KEY, max_retries=0).chat.completions.create(
        model="gpt-5.6",
        messages=[{"role": "user", "content": task.question}],
        tools=[{"type": "function", "function": one} for one in functions],
    )
    calls = completion.choices[0].message.tool_calls or []
    return next(call.function.name for call in calls if call.type == "function")


def with_anthropic(task: Task) -> str | None:
    message = Anthropic(api_key=API_KEY, max_retries=0).messages.create(
        model="claude-sonnet-4-6",
        max_tokens=1024,
        messages=[{"role": "user", "content": task.question}],
        tools=definitions(task, "input_schema"),
    )
    return next(block.name for block in message.content if block.type == "tool_use")


def with_google(task: Task) -> str | None:
    functions = definitions(task, "parameters_json_schema")
    client = Client(vertexai=False, api_key=API_KEY)
    response = client.models.generate_content(
        model="gemini-3-pro",
        contents=task.question,
        config=types.GenerateContentConfig(tools=[types.Tool(function_declarations=functions)]),
    )
    return next(call.name for call in response.function_calls or [])


if __name__ == "__main__":
    # Without its variable, an SDK would call the provider itself.
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        assert os.environ[name].startswith("http://127.0.0.1:"), name
    for ask in (with_openai, with_anthropic, with_google):
        print(ask(Task.from_command_line()))
