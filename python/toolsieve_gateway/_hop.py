"""A client's connections to its gateways, which never use a proxy."""

import sys
import threading
from typing import Any

from ._running import RunningGateway


class Hop:
    """`library` is httpx or httpx2, as the client has it."""

    def __init__(self, library: Any) -> None:
        self._library = library
        self._transport = self._connect(library.HTTPTransport)
        # A connection belongs to the event loop that opened it.
        self._transports_by_loop: dict[Any, Any] = {}
        self._lock = threading.Lock()

    def send(self, gateway: RunningGateway, request: Any) -> Any:
        return _holding(gateway, self._transport.handle_request(self._redirected(gateway, request)))

    async def send_async(self, gateway: RunningGateway, request: Any) -> Any:
        return _holding(gateway, await self._async_transport().handle_async_request(self._redirected(gateway, request)))

    def close(self) -> None:
        self._transport.close()

    async def close_async(self) -> None:
        if transport := self._transports_by_loop.get(_running_loop()):
            await transport.aclose()

    def _connect(self, transport_class: Any) -> Any:
        limits = self._library.Limits(max_connections=None, max_keepalive_connections=100)
        # The hop is plain HTTP, so no certificates need be loaded.
        return transport_class(verify=False, trust_env=False, limits=limits)

    def _async_transport(self) -> Any:
        loop = _running_loop()
        with self._lock:
            transports = self._transports_by_loop
            if loop not in transports:
                for closed in [other for other in transports if other is not None and other.is_closed()]:
                    del transports[closed]
                transports[loop] = self._connect(self._library.AsyncHTTPTransport)
            return transports[loop]

    def _redirected(self, gateway: RunningGateway, request: Any) -> Any:
        gateway.check_process()
        url = gateway.url + request.url.raw_path.decode("ascii")
        return self._library.Request(
            request.method, url, headers=request.headers, stream=request.stream, extensions=request.extensions
        )


def _holding(gateway: RunningGateway, response: Any) -> Any:
    """A stream may outlive its client, and must keep the gateway."""
    response.stream.toolsieve_gateway = gateway
    return response


def _running_loop() -> Any:
    """`None` under trio."""
    try:
        return sys.modules["asyncio"].get_running_loop()
    except (KeyError, RuntimeError):
        return None
