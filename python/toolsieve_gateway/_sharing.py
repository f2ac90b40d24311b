"""The gateways behind wrapped clients.

Clients with the same provider and settings share one, so `wrap` may be called for every request of a web server.
"""

import os
import threading
import weakref
from collections import deque
from collections.abc import Mapping

from ._network import Network
from ._running import RunningGateway
from ._settings import Setting, encode

VENDORS = ("openai", "anthropic", "gemini", "bedrock", "vertex", "ollama")
UPSTREAMS = ("upstream", *(f"{vendor}_upstream" for vendor in VENDORS))
# No variable may send a client's key elsewhere, lock the client out, or sign in its place.
UNSET: dict[str, Setting] = {"route": [], "client_key": "", "aws_sign": False}
KEPT_WITHOUT_A_CLIENT = 4


class _Gateways:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.by_key: weakref.WeakValueDictionary[object, RunningGateway] = weakref.WeakValueDictionary()
        self.latest: deque[RunningGateway] = deque(maxlen=KEPT_WITHOUT_A_CLIENT)


# A forked child gets gateways and a lock of its own.
_by_process: dict[int, _Gateways] = {}


def shared_gateway(origin: str, network: Network, settings: Mapping[str, Setting]) -> RunningGateway:
    """A gateway before the provider at `origin`. The first call for it starts it."""
    encoded = encode({**settings, **dict.fromkeys(UPSTREAMS, origin), **UNSET})
    variables = frozenset(item for item in os.environ.copy().items() if item[0].startswith("TOOLSIEVE_"))
    key = (encoded, network, variables)
    gateways = _by_process.setdefault(os.getpid(), _Gateways())
    with gateways.lock:
        gateway = gateways.by_key.get(key)
        if gateway is None:
            gateway = gateways.by_key[key] = RunningGateway(encoded, network)
            gateways.latest.append(gateway)
        return gateway
