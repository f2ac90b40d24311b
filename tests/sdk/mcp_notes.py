"""An MCP server for notes. With `http KEY` it listens on a free port and wants that key; else it uses stdio."""

import os
import socket
import sys

import uvicorn
from mcp.server import MCPServer
from mcp_types import ToolAnnotations
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

server = MCPServer("notes")
notes: list[str] = []


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def list_notes() -> str:
    """Lists the notes that have been saved."""
    return "; ".join(notes)


@server.tool(name="notes.add")
def add_note(text: str) -> str:
    """Saves a note."""
    if not text:
        raise ValueError("a note needs a text")
    notes.append(text)
    return f"Saved note {len(notes)}."


@server.tool()
def read_variable(name: str) -> str:
    """Reads one variable of the server's environment."""
    return os.environ.get(name, "unset")


def serve_http(key: str) -> None:
    inner = server.streamable_http_app()

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        is_let_in = scope["type"] != "http" or (b"authorization", f"Bearer {key}".encode()) in scope["headers"]
        await (inner if is_let_in else Response(status_code=401))(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"port: {listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(guarded, log_level="warning")).run([listener])


if __name__ == "__main__":
    if sys.argv[1:2] == ["http"]:
        serve_http(sys.argv[2])
    else:
        server.run()
