"""The official MCP SDK as a client of `toolsieve mcp`. It makes the calls of a task file, and reports the results."""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters


def kill_while_reading(pipe: str, pid_file: str) -> None:
    # Opening a named pipe waits for its reader, so the server is in mid-call.
    with open(pipe, "w"):
        os.kill(int(Path(pid_file).read_text()), signal.SIGKILL)


async def main(task: dict[str, Any]) -> None:
    server = task.get("url") or StdioServerParameters(command=task["command"], args=task["args"], env=dict(os.environ))
    results = []
    async with Client(server, mode="auto" if task["stateless"] else "legacy") as client:
        listed = [tool.name for tool in (await client.list_tools()).tools]
        for step in task["steps"]:
            call = asyncio.create_task(client.call_tool(step["tool"], step["arguments"]))
            if "kill" in step:
                await asyncio.to_thread(kill_while_reading, *step["kill"])
            result = await call
            text = "".join(block.text for block in result.content if block.type == "text")
            results.append({"failed": bool(result.is_error), "text": text})
        report = {"version": client.protocol_version, "listed": listed, "results": results}
    print("report:", json.dumps(report), flush=True)


asyncio.run(main(json.loads(Path(sys.argv[1]).read_text())))
