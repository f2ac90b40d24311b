"""A copy of an httpx or httpx2 client whose model calls go through a gateway.

The turn is taken in the transport, below the client's hooks, authentication and retries. So the SDK sees only the
provider's own URLs, and everything that is no model call goes its usual way.
"""

import sys
import warnings
from collections.abc import Mapping
from typing import Any

from . import _native
from ._copying import copy_with
from ._hop import Hop
from ._network import HTTP_LIBRARIES, network_of
from ._running import RunningGateway
from ._settings import Setting
from ._sharing import shared_gateway
from .errors import UnsupportedClientError, UntrimmedWarning


def diverted(http: Any, base_url: object, settings: Mapping[str, Setting], owner: object) -> Any:
    """A copy of `http`, with a gateway for `base_url` running. It keeps `owner`, which closes `http` when collected."""
    if isinstance(getattr(http, "_transport", None), Diversion):
        http = http._transport.original
    library = _library_of(http)
    transport = Diversion(library, http, settings, owner)
    gateway = transport.gateway_for(library.URL(str(base_url)))

    def build_request(*arguments: Any, **keywords: Any) -> Any:
        # Raised any later, the SDKs would take the error for a lost connection and try again.
        gateway.check_process()
        return type(http).build_request(copy, *arguments, **keywords)

    # google-genai's async client has an inner one for each event loop, which would pass our transport by.
    without_inner_clients = {"_per_loop": False, "_loop_clients": {}} if hasattr(http, "_per_loop") else {}
    copy = copy_with(
        http,
        _transport=transport,
        _mounts={},
        _headers=http.headers.copy(),
        _event_hooks={event: list(hooks) for event, hooks in http.event_hooks.items()},
        build_request=build_request,
        **without_inner_clients,
    )
    return copy


def _library_of(http: object) -> Any:
    """The SDKs differ in which of the two they install, so neither is imported here."""
    for kind in type(http).__mro__:
        package = kind.__module__.partition(".")[0]
        if package in HTTP_LIBRARIES:
            return sys.modules[package]
    raise UnsupportedClientError(f"wrap needs a client on httpx or httpx2, and this one has a {type(http).__name__}")


class Diversion:
    """A transport, sync and async. It never closes the original's connections."""

    def __init__(self, library: Any, original: Any, settings: Mapping[str, Setting], owner: object) -> None:
        self.original = original
        self._library = library
        self._settings = settings
        self._owner = owner
        self._hop = Hop(library)
        self._gateways: dict[str, RunningGateway] = {}

    def gateway_for(self, url: Any) -> RunningGateway:
        """One for each host, as a copy of the SDK's client may have another `base_url`."""
        origin = f"{url.scheme}://{url.netloc.decode('ascii')}"
        if origin not in self._gateways:
            network = network_of(self.original._transport_for_url(url), url)
            self._gateways[origin] = shared_gateway(origin, network, self._settings)
        return self._gateways[origin]

    def handle_request(self, request: Any) -> Any:
        if self._is_for_gateway(request):
            return self._hop.send(self.gateway_for(request.url), request)
        return self.original._transport_for_url(request.url).handle_request(request)

    async def handle_async_request(self, request: Any) -> Any:
        if self._is_for_gateway(request):
            return await self._hop.send_async(self.gateway_for(request.url), request)
        has_inner_clients = getattr(self.original, "_per_loop", False)
        http = self.original._client_for_running_loop() if has_inner_clients else self.original
        return await http._transport_for_url(request.url).handle_async_request(request)

    def _is_for_gateway(self, request: Any) -> bool:
        if request.method != "POST":
            return False
        if request.headers.get("authorization", "").startswith("AWS4-"):
            obstacle = "its signature covers its body"
        elif _native.is_model_call(request.url.path):
            return True
        else:
            obstacle = "the gateway does not read that path"
        if isinstance(request.stream, self._library.ByteStream) and b'"tools":' in request.read():
            message = f"toolsieve sent all tools of a request to {request.url.path}, as {obstacle}"
            warnings.warn(message, UntrimmedWarning, stacklevel=1)
        return False

    def close(self) -> None:
        self._hop.close()

    async def aclose(self) -> None:
        await self._hop.close_async()

    def __enter__(self) -> "Diversion":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> "Diversion":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
