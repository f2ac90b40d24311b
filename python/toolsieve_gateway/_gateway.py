"""A gateway for clients that `wrap` does not know."""

from __future__ import annotations

from ._running import RunningGateway
from ._settings import Setting, encode
from .errors import ToolsieveError

# A client holds only the URL, which must not die with the last reference to its `Gateway`.
_unclosed: set[RunningGateway] = set()


class Gateway:
    """A gateway in this process, which serves until it is closed.

        with Gateway("https://api.openai.com") as gateway:
            model = ChatOpenAI(model="gpt-4.1", base_url=f"{gateway.url}/v1")

    Args:
        upstream: The provider's address, with or without `/v1`.
        **settings: The flags of `toolsieve serve` with `_` for `-`, such as `mode="shadow"` or `pin=["git_*"]`.

    Raises:
        SettingError: A setting is unknown or invalid, or there is no upstream.
        ModelError: The embedding model cannot be downloaded or loaded.
    """

    def __init__(self, upstream: str | None = None, **settings: Setting) -> None:
        self._running: RunningGateway | None = RunningGateway(encode({"upstream": upstream, **settings}))
        _unclosed.add(self._running)

    @property
    def url(self) -> str:
        """Stands for the provider's host. Its path is a secret, without which nobody can use the port.

        Raises:
            ForkError: This is a child of the process that started the gateway.
            ToolsieveError: The gateway is closed.
        """
        running = self._running
        if running is None:
            raise ToolsieveError("this gateway is closed")
        running.check_process()
        return running.url

    def close(self) -> None:
        """Stops the gateway. Open requests get `drain_timeout` to end, which is one second by default."""
        running, self._running = self._running, None
        if running is not None:
            _unclosed.discard(running)
            running.close()

    def __enter__(self) -> Gateway:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
