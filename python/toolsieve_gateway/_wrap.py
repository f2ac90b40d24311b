"""`wrap`, and where each SDK keeps its HTTP client."""

from collections.abc import Mapping
from typing import Any, TypeVar, cast

from ._copying import copy_with
from ._http import diverted
from ._network import cannot_keep
from ._settings import Setting
from ._sharing import UNSET, UPSTREAMS
from .errors import SettingError, UnsupportedClientError

Client = TypeVar("Client")


def wrap(client: Client, /, **settings: Setting) -> Client:
    """A client like `client`, whose model calls send only the tools that a turn needs.

        client = wrap(OpenAI(), max_tools=10)

    Its calls pass a gateway in this process, which nobody else on the machine can use. `client` itself is not
    changed, and stays usable when the new one is closed. The first call downloads the embedding model.

    Args:
        client: A sync or async client of openai, anthropic or google-genai.
        **settings: The flags of `toolsieve serve` with `_` for `-`, such as `mode="shadow"` or `pin=["git_*"]`.
            The provider's address is the client's.

    Raises:
        UnsupportedClientError: `client` is of another kind, or reaches its provider in a way that the gateway cannot.
        SettingError: A setting is unknown or invalid.
        ModelError: The embedding model cannot be downloaded or loaded.
    """
    for name in (*UPSTREAMS, *UNSET):
        if name in settings:
            raise SettingError(f"`{name}` is no setting of wrap, which takes the address and the key from the client")
    ancestors = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(client).__mro__}
    if ancestors & {("openai", "BaseClient"), ("anthropic", "BaseClient")}:
        return cast(Client, _wrap_openai_or_anthropic(client, settings))
    if any(kind.__module__ == "google.genai.client" for kind in type(client).__mro__):
        return cast(Client, _wrap_genai(client, settings))
    given = f"the class {client.__name__}" if isinstance(client, type) else f"a {type(client).__name__}"
    raise UnsupportedClientError(
        f"wrap takes a client of openai, anthropic or google-genai, such as `OpenAI()`, and not {given}; "
        "any other client can use the URL of a `Gateway`"
    )


def _wrap_openai_or_anthropic(client: Any, settings: Mapping[str, Setting]) -> Any:
    http = diverted(client._client, client.base_url, settings, owner=client)
    # The SDK's own `close` would also close credentials that the original still needs.
    wrapped = copy_with(client, _client=http, close=getattr(http, "aclose", None) or http.close)
    _rebuild_resources(wrapped, "_client", client, wrapped)
    if getattr(client, "_middleware_chain", None) is not None:
        wrapped._middleware_chain = wrapped._build_middleware_chain()
    return wrapped


def _wrap_genai(client: Any, settings: Mapping[str, Setting]) -> Any:
    api = client._api_client
    options = api._http_options
    if api._async_httpx_client is None or getattr(api, "_httpx_use_mtls_endpoint", False):
        raise cannot_keep("client certificate")
    if getattr(options, "aiohttp_client", None) or (options.async_client_args or {}).get("ssl") is not None:
        raise cannot_keep("aiohttp settings")
    http = diverted(api._httpx_client, options.base_url, settings, owner=client)
    async_http = diverted(api._async_httpx_client, options.base_url, settings, owner=client)
    # Named in the options, they are used even where aiohttp is installed, and no destructor closes them.
    changes = {"httpx_client": http, "httpx_async_client": async_http, "headers": dict(options.headers or {})}
    wrapped_api = copy_with(
        api,
        _http_options=options.model_copy(update=changes),
        _httpx_client=http,
        _async_httpx_client=async_http,
        _aiohttp_sessions={},
        _authorized_session=None,
    )
    wrapped = copy_with(client, _api_client=wrapped_api)
    _rebuild_resources(wrapped, "_api_client", api, wrapped_api)
    return wrapped


def _rebuild_resources(wrapped: object, attribute: str, old: object, new: object) -> None:
    """Parts such as `messages` and `models` hold the client that they were made for, under `attribute`."""
    for name, resource in list(vars(wrapped).items()):
        if getattr(resource, attribute, None) is old:
            setattr(wrapped, name, type(resource)(new))
