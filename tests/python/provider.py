"""A scripted provider on loopback, in the four formats. It also serves as a plain HTTP proxy for any host.

Where tools are missing, its model first asks for WANTED with the marker. Once it has that tool it says DONE.
"""

import json
import ssl
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

WANTED = "dim_lights"
WANTED_DESCRIPTION = "Dims the lamps of a room to a percentage."
DONE = "It is done."
PATIENCE = 120


@dataclass
class Request:
    target: str
    headers: Message
    body: Any

    @property
    def declared(self) -> list[str]:
        """The names of the tools that the model sees from the start."""
        tools = [inner for tool in self.body["tools"] for inner in tool.get("functionDeclarations", [tool])]
        return [tool.get("function", tool).get("name") for tool in tools if not tool.get("defer_loading")]


class Provider(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.requests: list[Request] = []
        # While it is cleared, a stream stops after its first words.
        self.flowing = threading.Event()
        self.flowing.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception: object) -> None:
        self.flowing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Some tests hang up on purpose."""


class Handler(BaseHTTPRequestHandler):
    server: Provider

    def do_GET(self) -> None:
        self.server.requests.append(Request(self.path, self.headers, None))
        self.answer({"object": "list", "data": []})

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers["content-length"]))
        body = json.loads(raw)
        self.server.requests.append(Request(self.path, self.headers, body))
        text = DONE if WANTED_DESCRIPTION.encode() in raw else f"NEED_TOOL:{WANTED}"
        whole, events = format_of(self.path)(text, f"id_{len(self.server.requests)}")
        if not body.get("stream") and "streamGenerateContent" not in self.path:
            self.answer(whole)
            return
        self.begin({"content-type": "text/event-stream"})
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            if DONE in json.dumps(event):
                self.server.flowing.wait(PATIENCE)
        if "completions" in self.path:
            self.wfile.write(b"data: [DONE]\n\n")

    def answer(self, document: object) -> None:
        body = json.dumps(document).encode()
        self.begin({"content-type": "application/json", "content-length": str(len(body))})
        self.wfile.write(body)

    def begin(self, headers: dict[str, str]) -> None:
        self.send_response(200)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, format: str, *arguments: object) -> None:
        pass


Answer = tuple[Any, list[Any]]


def format_of(target: str) -> Any:
    if "completions" in target:
        return chat
    if "responses" in target:
        return responses
    return gemini if "generatecontent" in target.lower() else messages


def chat(text: str, id: str) -> Answer:
    head = {"id": id, "created": 1, "model": "m"}
    message = {"role": "assistant", "content": text}
    deltas = [{"index": 0, "delta": message}, {"index": 0, "delta": {}, "finish_reason": "stop"}]
    whole = head | {"object": "chat.completion", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
    return whole, [head | {"object": "chat.completion.chunk", "choices": [delta]} for delta in deltas]


def responses(text: str, id: str) -> Answer:
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {"type": "message", "id": f"msg_{id}", "role": "assistant", "status": "completed", "content": [part]}
    whole = {"id": id, "object": "response", "created_at": 1, "model": "m", "status": "completed", "output": [item]}
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    events: list[dict[str, Any]] = [
        {"type": "response.created", "response": whole | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}},
        {"type": "response.content_part.added", **place, "part": part | {"text": ""}},
        {"type": "response.output_text.delta", **place, "delta": text},
        {"type": "response.output_text.done", **place, "text": text},
        {"type": "response.content_part.done", **place, "part": part},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def messages(text: str, id: str) -> Answer:
    usage = {"input_tokens": 9, "output_tokens": 3}
    head = {"id": id, "type": "message", "role": "assistant", "model": "m", "usage": usage}
    return head | {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}, [
        {"type": "message_start", "message": head | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def gemini(text: str, id: str) -> Answer:
    def answer(words: str, **ending: str) -> Any:
        return {"responseId": id, "candidates": [{"content": {"role": "model", "parts": [{"text": words}]}, **ending}]}

    return answer(text, finishReason="STOP"), [answer(text), answer("", finishReason="STOP")]
