"""A LangChain agent, which runs on LangGraph, with a model of each of three formats."""

from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage
from langchain_core.tools import StructuredTool
from task import API_KEY, INSTRUCTIONS, Task, Tool


def model(task: Task) -> BaseChatModel:
    settings: dict[str, Any] = {"api_key": API_KEY, "max_retries": 0, "streaming": task.streams}
    # Each takes seconds to import.
    if "anthropic" in task.variant:
        from langchain_anthropic import ChatAnthropic

        settings |= {"model": "claude-opus-5-5", "model_kwargs": {"cache_control": {"type": "ephemeral"}}}
        return ChatAnthropic(base_url=task.url, **settings)
    from langchain_openai import ChatOpenAI

    responses = "responses" in task.variant
    return ChatOpenAI(model="gpt-5.6", base_url=f"{task.url}/v1", use_responses_api=responses, **settings)


def agent_tool(task: Task, tool: Tool) -> StructuredTool:
    def invoke(**arguments: object) -> str:
        return task.run_tool(tool.name, arguments)

    return StructuredTool(name=tool.name, description=tool.description, args_schema=tool.schema, func=invoke)


def main(task: Task) -> None:
    agent = create_agent(model(task), [agent_tool(task, tool) for tool in task.tools], system_prompt=INSTRUCTIONS)
    # One tool at a time, so that the calls are recorded in their order.
    state = agent.invoke({"messages": [HumanMessage(task.question)]}, {"max_concurrency": 1})
    task.report(state["messages"][-1].text)


if __name__ == "__main__":
    main(Task.from_command_line())
