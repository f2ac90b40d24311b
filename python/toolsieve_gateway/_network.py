"""An HTTP client's way to a provider, which the gateway then takes in its place."""

import base64
import ssl
import urllib.request
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

from .errors import UnsupportedClientError

HTTP_LIBRARIES = ("httpx", "httpx2")
LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True, repr=False)
class Network:
    proxy: str | None
    authorities: tuple[bytes, ...]
    """In DER. With none, the system's are trusted."""


def cannot_keep(what: str) -> UnsupportedClientError:
    return UnsupportedClientError(
        f"wrap cannot keep this client's {what} on the way to the provider; "
        "use a client without it, or give this one the URL of a `Gateway`"
    )


def network_of(transport: Any, url: Any) -> Network:
    """How an httpx transport would reach `url`. It has no public way to tell, so this reads its connection pool."""
    kind = type(transport)
    pool = getattr(transport, "_pool", None)
    if pool is None or kind.__module__.partition(".")[0] not in HTTP_LIBRARIES:
        raise cannot_keep(f"transport, a {kind.__name__},")
    if "SOCKS" in type(pool).__name__:
        raise cannot_keep("SOCKS proxy")
    if getattr(pool, "_uds", None):
        raise cannot_keep("Unix socket")
    if getattr(pool, "_local_address", None):
        raise cannot_keep("local address")
    authorities = _authorities(pool._ssl_context) if url.scheme == "https" else ()
    return Network(_proxy(pool, url.host), authorities)


def _proxy(pool: Any, provider: str) -> str | None:
    proxy = getattr(pool, "_proxy_url", None)
    if proxy is None:
        return None
    host = proxy.host.decode()
    if provider in LOOPBACK and _is_system_proxy(host, proxy.port):
        # It could not reach this machine, and `toolsieve serve` passes it by too.
        return None
    if pool._proxy_ssl_context is not None:
        raise cannot_keep("TLS settings for its proxy")
    user = ""
    for name, value in pool._proxy_headers:
        if name.lower() != b"proxy-authorization" or not value.startswith(b"Basic "):
            raise cannot_keep(f"proxy header {name.decode()}")
        login, _, password = base64.b64decode(value.removeprefix(b"Basic ")).partition(b":")
        user = f"{quote(login, safe='')}:{quote(password, safe='')}@"
    address = f"[{host}]" if ":" in host else host
    return f"{proxy.scheme.decode()}://{user}{address}:{proxy.origin.port}"


def _is_system_proxy(host: str, port: int | None) -> bool:
    settings = urllib.request.getproxies()
    urls = (settings[scheme] for scheme in ("http", "https", "all") if scheme in settings)
    proxies = (urlsplit(url if "://" in url else f"http://{url}") for url in urls)
    return any(proxy.hostname == host and port in (None, proxy.port) for proxy in proxies)


def _authorities(context: ssl.SSLContext) -> tuple[bytes, ...]:
    if context.verify_mode == ssl.CERT_NONE:
        raise cannot_keep("`verify=False`")
    try:
        return tuple(sorted(context.get_ca_certs(binary_form=True)))
    except NotImplementedError:
        # A context of truststore's, which leaves the matter to the system.
        return ()
