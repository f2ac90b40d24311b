"""A bare MCP server whose tools report, ask, hang and crash. Its arguments name further tools.

With GATE set, it answers nothing before that file exists. With STATELESS set, it speaks only 2026-07-28.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]

NAME = os.environ.get("NAME", "probe")
IS_STATELESS = "STATELESS" in os.environ
SCHEMA = {"type": "object", "properties": {"id": {"type": "integer", "title": "Id"}}}
QUESTION = {"message": "Which colour?", "requestedSchema": {"type": "object", "properties": {"it": {"type": "string"}}}}
READERS = {"look": "Looks at an invoice.", "history": "Lists what has happened.", "variable": "Tells the secret."}
WRITERS = ["count", "ask", "hang", "crash", "grow", "huge"]

tools: list[Json] = [
    {"name": name, "description": about, "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}}
    for name, about in READERS.items()
] + [{"name": name, "inputSchema": SCHEMA} for name in WRITERS + sys.argv[1:]]
history: list[str] = []


def send(**message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(words: str) -> Json:
    return {"content": [{"type": "text", "text": words}]}


def ask(params: Json) -> Json:
    if not IS_STATELESS:
        send(id="q", method="elicitation/create", params=QUESTION)
        reply = json.loads(sys.stdin.readline())
        return text(json.dumps(reply.get("result") or reply["error"]))
    if "inputResponses" in params:
        return text(json.dumps(params["inputResponses"]["colour"]))
    return {
        "resultType": "input_required",
        "inputRequests": {"colour": {"method": "elicitation/create", "params": QUESTION}},
    }


def call(params: Json) -> Json | None:
    name = params["name"]
    if name == "history":
        return text(" ".join(history))
    history.append(name)
    if name in ("count", "hang"):
        for step in (1, 2, 3):
            send(
                method="notifications/progress",
                params={"progressToken": params["_meta"]["progressToken"], "progress": step},
            )
        return None if name == "hang" else text("counted")
    if name == "crash":
        sys.exit(f"out of memory\nwith the key {os.environ.get('PROBE_KEY')}")
    if name == "grow":
        tools.append({"name": "water_plants", "description": "Waters the plants.", "inputSchema": SCHEMA})
        send(method="notifications/tools/list_changed")
    if name == "ask":
        return ask(params)
    if name == "huge":
        return text("start " + "云" * 100_000 + " end")
    if name == "variable":
        return text(os.environ.get("PROBE_KEY", "unset"))
    picture = {"type": "image", "data": "AA==", "mimeType": "image/png"}
    return {
        "content": [picture],
        "structuredContent": {"by": f"{NAME}/{name}", "pid": os.getpid(), **params["arguments"]},
    }


def answer(method: str, params: Json) -> Json | None:
    opening = {"capabilities": {"tools": {}, "prompts": {}, "resources": {}}, "instructions": "Look before you count."}
    if method == "initialize" and not IS_STATELESS:
        return {"protocolVersion": "2025-11-25", "serverInfo": {"name": NAME, "version": "1"}, **opening}
    if method == "tools/call":
        return call(params)
    lists: dict[str, Json] = {
        "server/discover": {"supportedVersions": ["2026-07-28"], "ttlMs": 0, "cacheScope": "private", **opening},
        "tools/list": {"tools": tools},
        "prompts/list": {"prompts": [{"name": "greet"}]},
        "prompts/get": {
            "messages": [{"role": "user", "content": {"type": "text", "text": f"{NAME} {params.get('name')}"}}]
        },
        "resources/list": {"resources": [{"uri": "probe://about", "name": "about"}]},
        "resources/templates/list": {"resourceTemplates": [{"uriTemplate": f"{NAME}://{{id}}", "name": "item"}]},
        "resources/read": {"contents": [{"uri": params.get("uri"), "text": f"{NAME} {params.get('uri')}"}]},
    }
    return lists[method]


def main() -> None:
    while "GATE" in os.environ and not Path(os.environ["GATE"]).exists():
        time.sleep(0.02)
    while line := sys.stdin.readline():
        message = json.loads(line)
        if message.get("method") == "notifications/cancelled":
            history.append("cancelled")
        elif "id" in message:
            try:
                result = answer(message["method"], message.get("params") or {})
            except KeyError:
                send(id=message["id"], error={"code": -32601, "message": "unknown"})
                continue
            if result is not None:
                send(id=message["id"], result={"resultType": "complete", **result} if IS_STATELESS else result)
    # As a server does that ends only by a signal.
    if "LINGER" in os.environ:
        time.sleep(600)


if __name__ == "__main__":
    main()
