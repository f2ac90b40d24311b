"""The requests that are measured, and a client that times them."""

import http.client
import itertools
import json
import re
import time
from pathlib import Path
from typing import Any

from servers import KEY, MODEL

PATH = "/v1/chat/completions"
HEADERS = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}
OPENINGS = ["Show the commits of the shop repository.", "What time is it in Tokyo?", "Tell the team in the chat."]
WISHES = [
    "Could you find out why order {} has not shipped, and write to the customer about it?",
    "Open a pull request for branch fix-{} and ask somebody from the payments team to review it.",
    "I need the totals of last week's report number {} as a table in a new file.",
    "Is it going to rain where flight {} lands, and what is the local time there?",
]
SERIAL = itertools.count(100_000)


def catalog(files: list[Path], count: int) -> list[Any]:
    """`count` tools from arrays of Chat tools or MCP listings, repeated under new names as far as needed."""
    functions = []
    for path in files:
        document = json.loads(path.read_text())
        for tool in document["tools"] if isinstance(document, dict) else document:
            listed = {"name": tool.get("name"), "description": tool.get("description", "")}
            functions.append(tool.get("function") or listed | {"parameters": tool["inputSchema"]})
    copies = (f | {"name": f["name"] + (f"_{copy}" if copy else "")} for copy in itertools.count() for f in functions)
    return [{"type": "function", "function": function} for function in itertools.islice(copies, count)]


def body(tools: list[Any], messages: list[Any], streams: bool = False) -> bytes:
    request = {"model": MODEL, "messages": messages, "tools": tools, "stream": streams}
    return json.dumps(request, ensure_ascii=False, separators=(",", ":")).encode()


def user(text: str) -> dict[str, str]:
    return {"role": "user", "content": text}


def fresh(template: bytes) -> bytes:
    """`template` with a first message that nobody has sent before."""
    serial = next(SERIAL)
    return template.replace(b"#####", WISHES[serial % len(WISHES)].format(serial).encode())


class Client:
    def __init__(self, port: int, key: str = KEY) -> None:
        self.headers = HEADERS | {"authorization": f"Bearer {key}"}
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
        self.answer = b""

    def post(self, request: bytes) -> tuple[float, float]:
        """Milliseconds to the answer's first byte and to its last."""
        start = time.perf_counter()
        self.connection.request("POST", PATH, request, self.headers)
        response = self.connection.getresponse()
        first, began = response.read(1), time.perf_counter()
        self.answer = first + response.read()
        ended = time.perf_counter()
        if response.status != 200 or b"Done" not in self.answer:
            raise SystemExit(f"status {response.status}: {self.answer[:500]!r}")
        return 1000 * (began - start), 1000 * (ended - start)

    def converse(self, tools: list[Any], turns: int, streams: bool) -> list[Any]:
        """Holds a conversation, and returns it as far as the user's last words."""
        history: list[Any] = []
        for text in itertools.islice(itertools.cycle(OPENINGS), turns):
            history.append(user(text))
            self.post(body(tools, history, streams))
            history.append({"role": "assistant", "content": re.findall(r"Done: \w+", self.answer.decode())[0]})
        return history[:-1]
