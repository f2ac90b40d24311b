"""A tool loop with boto3's Converse, on a model that signs its reasoning."""

import json
from collections.abc import Iterable
from typing import Any

import boto3
from task import INSTRUCTIONS, Task

Block = dict[str, Any]


def assemble(events: Iterable[Block]) -> list[Block]:
    """Keeps a block only once it has stopped, as Strands does."""
    content: list[Block] = []
    call: Block = {}
    reasoning: dict[str, str] = {}
    text = ""
    for event in events:
        call = event.get("contentBlockStart", {}).get("start", {}).get("toolUse", call)
        delta = event.get("contentBlockDelta", {}).get("delta", {})
        text += delta.get("text", "") + delta.get("toolUse", {}).get("input", "")
        for key, piece in delta.get("reasoningContent", {}).items():
            reasoning[key] = reasoning.get(key, "") + piece
        if "contentBlockStop" in event:
            if call:
                content.append({"toolUse": {**call, "input": json.loads(text)}})
            else:
                content.append({"reasoningContent": {"reasoningText": reasoning}} if reasoning else {"text": text})
            call, reasoning, text = {}, {}, ""
    return content


def main(task: Task) -> None:
    client = boto3.client(
        "bedrock-runtime",
        endpoint_url=task.url,
        region_name="eu-west-1",
        aws_access_key_id=f"AKIABOTO{task.variant.upper()}",
        aws_secret_access_key="made-up-too",
    )
    marker = {"cachePoint": {"type": "default"}}
    tools = [
        {"toolSpec": {"name": tool.name, "description": tool.description, "inputSchema": {"json": tool.schema}}}
        for tool in task.tools
    ]
    request: dict[str, Any] = {
        "modelId": "claude-opus-5-5",
        "system": [{"text": INSTRUCTIONS}, marker],
        "messages": [{"role": "user", "content": [{"text": task.question}]}],
        "toolConfig": {"tools": [*tools, marker]},
    }
    while True:
        if task.streams:
            content = assemble(client.converse_stream(**request)["stream"])
        else:
            content = client.converse(**request)["output"]["message"]["content"]
        results = [
            {"toolUseId": call["toolUseId"], "content": [{"text": task.run_tool(call["name"], call["input"])}]}
            for block in content
            if (call := block.get("toolUse"))
        ]
        if not results:
            break
        request["messages"] += [
            {"role": "assistant", "content": content},
            {"role": "user", "content": [{"toolResult": result} for result in results]},
        ]
    task.report("".join(block.get("text", "") for block in content))


if __name__ == "__main__":
    main(Task.from_command_line())
