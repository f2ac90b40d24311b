"""The provider and the proxies under test, as child processes on loopback."""

import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

MODEL = "gpt-4.1"
KEY = "sk-local-bench-0123456789abcdef"
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events { worker_connections 4096; }
http {
  access_log off; keepalive_requests 1000000; client_max_body_size 64m; client_body_buffer_size 1m;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; scgi_temp_path .; uwsgi_temp_path .;
  %s
}
"""
FORWARD = """
upstream provider { server 127.0.0.1:%d; keepalive 64; keepalive_requests 1000000; }
server { listen 127.0.0.1:%d; location / {
  proxy_pass http://provider; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off;
} }
"""
# The mirror makes nginx read the whole body before it answers, as a provider does.
ANSWER = """
server { listen 127.0.0.1:%d;
  location / { mirror /read; try_files /none @answer; }
  location = /read { internal; return 204; }
  location @answer { default_type %s; return 200 '%s'; }
}
"""


@dataclass
class Server:
    port: int
    pid: int

    def megabytes(self) -> float:
        """The most memory that it has had resident."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def started(port: int, command: list[str], config: str = "", **variables: str) -> Iterator[Server]:
    """Runs `command` in a new folder, in which the file `config` holds that text."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        Path(folder, "config").write_text(config)
        process = subprocess.Popen(command, cwd=folder, env=os.environ | variables, stdout=log, stderr=log)
        try:
            while not accepts(port):
                if process.poll() is not None:
                    log.seek(0)
                    raise SystemExit(f"{command[0]} exited: {log.read()[-2000:]}")
                time.sleep(0.1)
            yield Server(port, process.pid)
        finally:
            process.kill()
            process.wait()


def answer(streams: bool) -> str:
    """Each answer has words of its own, so that each costs the gateway a write to its ledger."""
    head = {"id": "chatcmpl-$request_id", "created": 1, "model": MODEL}
    message = {"role": "assistant", "content": "Done: $request_id"}
    if not streams:
        usage = {"prompt_tokens": 3000, "completion_tokens": 9, "total_tokens": 3009}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        details = {"prompt_tokens_details": {"cached_tokens": 2900}}
        return json.dumps(head | {"object": "chat.completion", "choices": [choice], "usage": usage | details})
    choices = [{"index": 0, "delta": message}, {"index": 0, "delta": {}, "finish_reason": "stop"}]
    chunks = [json.dumps(head | {"object": "chat.completion.chunk", "choices": [choice]}) for choice in choices]
    return "".join(f"data: {chunk}\\n\\n" for chunk in [*chunks, "[DONE]"])


@contextmanager
def serve(name: str, upstream: int = 0, *flags: str) -> Iterator[Server]:
    port, url = free_port(), f"http://127.0.0.1:{upstream}"
    nginx, address = ["nginx", "-p", ".", "-c", "config"], ["--host", "127.0.0.1", "--port", str(port)]
    variables: dict[str, str] = {}
    if name in ("whole", "streamed"):
        kind = "text/event-stream" if name == "streamed" else "application/json"
        command, config = nginx, NGINX % (ANSWER % (port, kind, answer(name == "streamed")))
    elif name == "nginx":
        command, config = nginx, NGINX % (FORWARD % (upstream, port))
    elif name == "toolsieve":
        binary, config = str(Path(os.environ["TOOLSIEVE"]).resolve()), ""
        command = [binary, "serve", "--listen", f"127.0.0.1:{port}", "--upstream", url, "--state", "state", *flags]
    elif name == "Paritok":
        command = ["paritok", "proxy", *address, "--openai-url", url, "--anthropic-url", url, "--config-file", "config"]
        config = json.dumps({"local_model": {"base_url": f"{url}/v1"}, "history": {"enabled": False}})
    else:
        command = ["litellm", *address, "--config", "config"]
        target = {"model": f"openai/{MODEL}", "api_base": f"{url}/v1", "api_key": "none"}
        settings = {"litellm_settings": {"telemetry": False}, "general_settings": {"master_key": KEY}}
        config = json.dumps({"model_list": [{"model_name": MODEL, "litellm_params": target}]} | settings)
        tables = ["MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES"]
        variables = {f"LITELLM_LOCAL_{table}": "True" for table in tables}
    with started(port, command, config, **variables) as server:
        yield server
