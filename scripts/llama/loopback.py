"""Runs a server on loopback for as long as a script needs it."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

PATIENCE_SECONDS = 600
LOOPBACK = build_opener(ProxyHandler({}))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def answers(url: str) -> bool:
    try:
        LOOPBACK.open(url, timeout=5).close()
    except OSError:
        return False
    return True


@contextmanager
def running(command: list[str], health_url: str, log: Path) -> Iterator[None]:
    with (
        log.open("w") as sink,
        subprocess.Popen(command, stdout=sink, stderr=sink) as process,
    ):
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not answers(health_url):
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{command[0]} did not start: see {log}")
                time.sleep(0.2)
            yield
        finally:
            process.kill()
