"""A gateway's life in this process: its start, forks, and the interpreter's end."""

import atexit
import os
import secrets
import weakref

from . import _native
from ._network import Network
from .errors import ForkError


class RunningGateway:
    """It stops when it is closed or collected."""

    def __init__(self, settings: str, network: Network | None = None) -> None:
        self._native = _native.Gateway(settings, secrets.token_urlsafe(24), network)
        self._process = os.getpid()
        self.url = self._native.url
        _alive.add(self)

    def check_process(self) -> None:
        if self._process != os.getpid():
            raise ForkError(
                f"this gateway belongs to process {self._process}, and its threads did not survive the fork; "
                "call `wrap` or `Gateway` again in the child, such as in a worker's start-up hook"
            )

    def close(self) -> None:
        self._native.close()


_alive: weakref.WeakSet[RunningGateway] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """Lets each write the rest of its usage log."""
    for gateway in list(_alive):
        gateway.close()
