"""Sends one request with 106 tools to llama.cpp on three routes, directly and through the gateway.

Usage: compare.py LLAMA_SERVER MODEL TOOLSIEVE

Exits 0 if every direct request is refused for its size and every other one yields the right call,
and if the steps of dozen.py work.
"""

import json
import sys
import tempfile
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request

import dozen
from loopback import LOOPBACK, PATIENCE_SECONDS, free_port, running

CONTEXT_TOKENS = 4096
QUESTION = "Get the weather of Lisbon."
WANTED = "get_weather"
ROUTES = ("/v1/chat/completions", "/v1/responses", "/v1/messages")
RECORDS = (
    "invoice refund customer quote shipment ticket meeting employee branch pipeline domain "
    "server bucket alert page newsletter flight playlist recipe workout contract"
)

Json = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message
    body: Json


def catalog() -> list[Json]:
    def tool(name: str, description: str, parameter: str) -> Json:
        about = f"This parameter specifies the {parameter}."
        properties = {parameter: {"type": "string", "title": parameter, "description": about}}
        schema = {"type": "object", "properties": properties, "required": [parameter]}
        return {"name": name, "description": description, "parameters": schema}

    tools = [
        tool(f"{verb}_{record}", f"{verb.title()} one {record} record.", "reference")
        for record in RECORDS.split()
        for verb in ("create", "show", "copy", "archive", "delete")
    ]
    tools.insert(50, tool(WANTED, "Get the current weather of a city.", "city"))
    return tools


def request_body(route: str) -> Json:
    body: Json = {"model": "smollm2", "temperature": 0}
    messages = [{"role": "user", "content": QUESTION}]
    if route == "/v1/chat/completions":
        tools: list[Json] = [{"type": "function", "function": tool} for tool in catalog()]
        return body | {"messages": messages, "tools": tools, "max_tokens": 48}
    if route == "/v1/responses":
        tools = [{"type": "function", "strict": False, **tool} for tool in catalog()]
        return body | {"input": messages, "tools": tools, "max_output_tokens": 48}
    tools = [{"input_schema": tool.pop("parameters"), **tool} for tool in catalog()]
    return body | {"messages": messages, "tools": tools, "max_tokens": 48}


def calls_in(answer: Json) -> list[tuple[str, Json]]:
    items = [*answer.get("output", []), *answer.get("content", [])]
    for choice in answer.get("choices", []):
        items += [call["function"] for call in choice["message"].get("tool_calls", [])]
    return [
        (
            item["name"],
            item["input"] if "input" in item else json.loads(item["arguments"]),
        )
        for item in items
        if "name" in item
    ]


def post(url: str, body: Json) -> Reply:
    request = Request(url, json.dumps(body).encode(), {"content-type": "application/json"})
    try:
        with LOOPBACK.open(request, timeout=PATIENCE_SECONDS) as response:
            return Reply(response.status, response.headers, json.load(response))
    except HTTPError as error:
        return Reply(error.code, error.headers, json.load(error))


def compare(route: str, server: str, gateway: str) -> bool:
    direct, trimmed = (post(base + route, request_body(route)) for base in (server, gateway))
    refusal = direct.body.get("error", {}).get("message", "not refused")
    calls = calls_in(trimmed.body)
    figures = (
        f"{what} {trimmed.headers[f'x-toolsieve-{what}-before']} -> {trimmed.headers[f'x-toolsieve-{what}-after']}"
        for what in ("tools", "tokens")
    )
    print(route)
    print(f"  direct   {direct.status}  {refusal}")
    print(
        f"  gateway  {trimmed.status}  {', '.join(figures)}; {calls or trimmed.body}",
        flush=True,
    )
    return "context" in refusal and WANTED in (name for name, _ in calls)


def main(llama_server: str, model: str, toolsieve: str) -> None:
    logs, template = Path(model).parent, Path(__file__).with_name("template.jinja")
    port = free_port()
    server = f"http://127.0.0.1:{port}"
    llama = [llama_server, "--model", model, "--host", "127.0.0.1", "--port", str(port)]
    llama += [
        "--offline",
        "--jinja",
        "--chat-template-file",
        str(template),
        "--parallel",
        "1",
    ]
    # Without flash attention a long prompt takes several times as long on a CPU.
    llama += ["--ctx-size", str(CONTEXT_TOKENS), "--flash-attn", "on", "--threads", "1"]
    llama += ["--temp", "0"]
    with (
        running(llama, f"{server}/health", logs / "server.log"),
        tempfile.TemporaryDirectory() as state,
    ):
        address = f"127.0.0.1:{free_port()}"
        serve = [
            toolsieve,
            "serve",
            "--listen",
            address,
            "--upstream",
            server,
            "--state",
            state,
        ]
        serve += ["--mode", "per-turn", "--embed-wait", "120"]
        with running(serve, f"http://{address}/healthz", logs / "gateway.log"):
            print(f"{len(catalog())} tools, a context of {CONTEXT_TOKENS} tokens: {QUESTION!r}")
            results = [compare(route, server, f"http://{address}") for route in ROUTES]
        small_steps_work = dozen.run(toolsieve, server)
    if not all(results):
        sys.exit("not every route was refused directly and answered by the gateway")
    if not small_steps_work:
        sys.exit("the LLM chose no tool, or eval --live failed")


if __name__ == "__main__":
    main(*sys.argv[1:])
