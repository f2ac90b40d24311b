"""A pydantic-ai agent whose answer is a structured output, which it gets through a forced tool."""

import asyncio

import pydantic_ai
from openai import AsyncOpenAI
from pydantic import BaseModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from task import API_KEY, INSTRUCTIONS, Task, Tool


class Outcome(BaseModel):
    summary: str


def agent_tool(task: Task, tool: Tool) -> pydantic_ai.Tool[None]:
    async def invoke(**arguments: object) -> str:
        return task.run_tool(tool.name, arguments)

    return pydantic_ai.Tool.from_schema(invoke, tool.name, tool.description, tool.schema, sequential=True)


async def main(task: Task) -> None:
    client = AsyncOpenAI(base_url=f"{task.url}/v1", api_key=API_KEY, max_retries=0)
    agent = pydantic_ai.Agent(
        OpenAIChatModel("gpt-4.1", provider=OpenAIProvider(openai_client=client)),
        instructions=INSTRUCTIONS,
        output_type=Outcome,
        tools=[agent_tool(task, tool) for tool in task.tools],
    )
    if task.streams:
        async with agent.run_stream(task.question) as run:
            outcome = await run.get_output()
    else:
        outcome = (await agent.run(task.question)).output
    task.report(outcome.summary)


if __name__ == "__main__":
    asyncio.run(main(Task.from_command_line()))
