"""Holds a conversation with 101 tools through the gateway, streamed and not, and then overfills the model's window.

Usage: talk.py OLLAMA MODEL TOOLSIEVE
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ollama

Json = dict[str, Any]
OPTIONS = {"temperature": 0, "repeat_penalty": 1, "num_predict": 48, "num_ctx": 2048, "num_thread": 1}
RECORDS = (
    "invoice refund customer quote shipment ticket meeting employee branch pipeline "
    "domain server bucket alert page newsletter flight playlist recipe workout"
)


def tool(name: str, description: str, parameter: str) -> Json:
    schema = {"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


TOOLS = [
    tool(f"{verb}_{record}", f"{verb.title()} one {record} record.", "reference")
    for record in RECORDS.split()
    for verb in ("create", "show", "copy", "archive", "delete")
] + [tool("get_weather", "Get the current weather of a city.", "city")]


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def serving(command: list[str], address: str, variables: dict[str, str], log: Path) -> Iterator[Any]:
    client = ollama.Client(host=address, trust_env=False)
    with log.open("w") as output, subprocess.Popen(command, env=variables, stdout=output, stderr=output) as process:
        try:
            while process.poll() is None:
                try:
                    client.list()
                    break
                except ConnectionError:
                    time.sleep(0.2)
            else:
                sys.exit(log.read_text())
            yield client
        finally:
            process.terminate()


def chat(client: Any, messages: list[Json], streams: bool) -> tuple[Json, int]:
    """The answer as a message, and the tokens that the model read."""
    answer = client.chat("small", messages, tools=TOOLS, stream=streams, options=OPTIONS)
    parts = list(answer) if streams else [answer]
    calls = [call.model_dump() for part in parts for call in part.message.tool_calls or []]
    content = "".join(part.message.content or "" for part in parts)
    return {"role": "assistant", "content": content, "tool_calls": calls}, parts[-1].prompt_eval_count


def holds_conversation(client: Any, streams: bool) -> bool:
    messages: list[Json] = [
        {"role": "system", "content": "You call tools."},
        {"role": "user", "content": "Get the weather of Lisbon."},
    ]
    answer, tokens = chat(client, messages, streams)
    calls = [call["function"] for call in answer["tool_calls"]]
    print(f"streamed: {streams}; read {tokens} tokens; called {calls}; said {answer['content']!r}")
    result = {"role": "tool", "tool_name": "get_weather", "content": "Sunny, 21 degrees."}
    print("  and after the result:", chat(client, [*messages, answer, result], streams))
    return calls == [{"name": "get_weather", "arguments": {"city": "Lisbon"}}]


def main(server: str, model: str, toolsieve: str, folder: Path) -> bool:
    upstream, address = free_address(), free_address()
    variables = os.environ | {"OLLAMA_HOST": upstream, "OLLAMA_NO_CLOUD": "1", "TOOLSIEVE_STATE": str(folder / "state")}
    own = variables | {"HOME": str(folder), "OLLAMA_MODELS": str(folder / "models")}
    template = Path(__file__).with_name("template.gotmpl").read_text()
    (folder / "Modelfile").write_text(f'FROM {model}\nTEMPLATE """{template}"""\n')
    gateway = [toolsieve, "serve", "--listen", address, "--ollama-upstream", f"http://{upstream}", "--max-tools", "3"]
    with (
        serving([server, "serve"], upstream, own, folder / "ollama.log"),
        serving(gateway, address, variables, folder / "gateway.log") as client,
    ):
        subprocess.run([server, "create", "small"], cwd=folder, env=own, check=True, capture_output=True)
        are_right = [holds_conversation(client, streams) for streams in (False, True)]
        warned_early = "num_ctx" in (folder / "gateway.log").read_text()
        _, tokens = chat(client, [{"role": "user", "content": "Get the weather of Lisbon. " * 900}], False)
        warned = "num_ctx" in (folder / "gateway.log").read_text()
        print(f"over the window: read {tokens} tokens; the gateway warned: {warned}, and before that: {warned_early}")
    return all(are_right) and warned and not warned_early


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(sys.argv[1], sys.argv[2], sys.argv[3], Path(scratch)))
