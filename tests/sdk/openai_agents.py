"""The OpenAI Agents SDK: a receptionist hands over to a clerk, who runs the tool loop."""

import asyncio
import json

from openai import AsyncOpenAI
from task import API_KEY, Task, Tool

from agents import (
    Agent,
    FunctionTool,
    OpenAIResponsesModel,
    Runner,
    set_tracing_disabled,
)


def function_tool(task: Task, tool: Tool) -> FunctionTool:
    async def invoke(_context: object, arguments: str) -> str:
        return task.run_tool(tool.name, json.loads(arguments))

    return FunctionTool(tool.name, tool.description, tool.schema, invoke, strict_json_schema=False)


async def main(task: Task) -> None:
    set_tracing_disabled(True)
    client = AsyncOpenAI(base_url=f"{task.url}/v1", api_key=API_KEY, max_retries=0)
    model = OpenAIResponsesModel("gpt-5.6", client)
    tools = [function_tool(task, tool) for tool in task.tools]
    clerk = Agent[None](name="clerk", instructions="You are the clerk.", model=model, tools=[*tools])
    receptionist = Agent[None](
        name="receptionist",
        instructions="You greet visitors.",
        model=model,
        tools=[*tools[60:]],
        handoffs=[clerk],
    )
    if task.streams:
        streamed = Runner.run_streamed(receptionist, task.question)
        async for _event in streamed.stream_events():
            pass
        task.report(streamed.final_output)
    else:
        task.report((await Runner.run(receptionist, task.question)).final_output)


if __name__ == "__main__":
    asyncio.run(main(Task.from_command_line()))
