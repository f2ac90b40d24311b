"""A catalog, one question, and how each SDK asks it."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

from provider import DONE, PATIENCE, WANTED, WANTED_DESCRIPTION, Provider

ROOT = Path(__file__).resolve().parents[2]
KEY = "sk-test"
QUESTION = "Do I need an umbrella tomorrow?"
LAMPS = {"name": WANTED, "description": WANTED_DESCRIPTION, "parameters": {"type": "object", "properties": {}}}
EXAMPLES = [tool["function"] for tool in json.loads((ROOT / "examples/tools.json").read_bytes())]
FUNCTIONS = [
    *(function | {"name": function["name"] + suffix} for suffix in ("", "_eu", "_us") for function in EXAMPLES),
    LAMPS,
]
TURN = [{"role": "user", "content": QUESTION}]

CHAT = {"model": "m", "messages": TURN, "tools": [{"type": "function", "function": f} for f in FUNCTIONS]}
RESPONSES = {"model": "m", "input": TURN, "tools": [{"type": "function", "strict": False, **f} for f in FUNCTIONS]}
MESSAGES = {
    "model": "m",
    "max_tokens": 99,
    "messages": TURN,
    "tools": [{"name": f["name"], "description": f["description"], "input_schema": f["parameters"]} for f in FUNCTIONS],
}
DECLARATIONS = [
    {"name": f["name"], "description": f["description"], "parameters_json_schema": f["parameters"]} for f in FUNCTIONS
]
GEMINI = {"model": "m", "contents": QUESTION, "config": {"tools": [{"function_declarations": DECLARATIONS}]}}


def chat(client: Any) -> str:
    return str(client.chat.completions.create(**CHAT).choices[0].message.content)


def message(client: Any) -> str:
    return str(client.messages.create(**MESSAGES).content[0].text)


def generate(client: Any) -> str:
    return str(client.models.generate_content(**GEMINI).text)


def assert_rerouted(provider: Provider, text: str) -> None:
    """A client that passed the gateway by would also get DONE, so the provider's side is what counts."""
    first, _second = provider.requests
    assert {"get_forecast", "need_tool"} <= set(first.declared)
    assert WANTED not in first.declared
    assert len(first.declared) < len(FUNCTIONS) / 2
    assert text == DONE
    provider.requests.clear()


def assert_untouched(provider: Provider, text: str) -> None:
    (only,) = provider.requests
    assert (len(only.declared), text) == (len(FUNCTIONS), DONE)
    provider.requests.clear()


def program(code: str, *arguments: str) -> list[str]:
    """The command for a new interpreter that runs `code` and can import this folder."""
    path = f"import sys; sys.path.append({str(Path(__file__).parent)!r})\n"
    return [sys.executable, "-B", "-c", path + textwrap.dedent(code), *arguments]


def run(command: list[str], status: int = 0) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == status, result.stderr
    return result
