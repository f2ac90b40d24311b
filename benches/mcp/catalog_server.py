"""An MCP server that lists the tools of a file in the Chat Completions format, and answers every call with "ok"."""

import json
import sys
from pathlib import Path

functions = [tool["function"] for tool in json.loads(Path(sys.argv[1]).read_text())]
tools = [
    {
        "name": it["name"],
        "description": it.get("description", ""),
        "inputSchema": {**it.get("parameters", {}), "type": "object"},
    }
    for it in functions
]
results = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "suite", "version": "1"},
    },
    "ping": {},
    "tools/list": {"tools": tools},
    "tools/call": {"content": [{"type": "text", "text": "ok"}]},
}
for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = results.get(request["method"])
        reply = {"error": {"code": -32601, "message": "unknown"}} if result is None else {"result": result}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
