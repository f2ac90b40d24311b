"""What can go wrong. A failed model call raises the SDK's own exception, and none of these."""


class ToolsieveError(Exception):
    """The base of this package's exceptions."""


class SettingError(ToolsieveError, ValueError):
    """A setting is unknown or invalid, or the file that it names is."""


class ToolsError(ToolsieveError, ValueError):
    """Tool definitions cannot be read."""


class ModelError(ToolsieveError):
    """The embedding model cannot be downloaded or loaded."""


class UnsupportedClientError(ToolsieveError, TypeError):
    """`wrap` does not know this client, or cannot keep its way to the provider."""


class ForkError(ToolsieveError, RuntimeError):
    """A gateway is used in a child of the process that started it."""


class UntrimmedWarning(UserWarning):
    """A wrapped client has sent tools straight to the provider, as the gateway cannot take that request."""
