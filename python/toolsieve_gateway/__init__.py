"""Sends a model only the tools that a turn needs.

    from openai import OpenAI
    from toolsieve_gateway import wrap

    client = wrap(OpenAI())

`wrap` takes the clients of openai, anthropic and google-genai. `Gateway` has a URL for any other client. `Selector`
and `simplify` are the router and the schema simplifier alone.
"""

from ._gateway import Gateway
from ._native import __version__
from ._selector import Pick, Selection, Selector
from ._tools import simplify
from ._wrap import wrap
from .errors import (
    ForkError,
    ModelError,
    SettingError,
    ToolsError,
    ToolsieveError,
    UnsupportedClientError,
    UntrimmedWarning,
)

__all__ = [
    "ForkError",
    "Gateway",
    "ModelError",
    "Pick",
    "Selection",
    "Selector",
    "SettingError",
    "ToolsError",
    "ToolsieveError",
    "UnsupportedClientError",
    "UntrimmedWarning",
    "__version__",
    "simplify",
    "wrap",
]
