"""Tool definitions as callers hold them, and the simplifier."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from . import _native
from .errors import ToolsError

Tools = Iterable[Any] | Mapping[str, Any] | str | os.PathLike[str]
"""Tools in any provider's format, an MCP `tools/list` result, a request's body, or the path of a file with one."""


def simplify(tools: Tools) -> Any:
    """The tools without what tells a model nothing, as plain lists and dictionaries in the shape that they came in.

    They accept exactly the same arguments. `tools` itself is not changed.

    Raises:
        ToolsError: There is no tool, two share a name, or the file cannot be read.
    """
    return json.loads(_native.simplify(as_json(tools)))


def as_json(tools: Tools) -> str:
    document = _read(Path(tools)) if isinstance(tools, str | os.PathLike) else tools
    try:
        return json.dumps(document, default=_plain, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError, RecursionError) as error:
        raise ToolsError(f"the tools are not JSON: {error}") from error


def _read(path: Path) -> object:
    try:
        # From bytes, the reader heeds a byte-order mark.
        return json.loads(path.read_bytes())
    except OSError as error:
        raise ToolsError(f"cannot read {str(path)[:200]}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise ToolsError(f"{path}: not valid JSON: {error}") from error


def _plain(value: Any) -> object:
    """The SDKs' and MCP's tools are pydantic models."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"they hold a {type(value).__name__}")
