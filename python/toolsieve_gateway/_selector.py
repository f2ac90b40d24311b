"""The router alone, for an agent loop of your own."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass

from . import _native
from ._tools import Tools, as_json
from .errors import SettingError


@dataclass(frozen=True)
class Pick:
    """One selected tool."""

    name: str
    reason: str
    """Why it was picked, in words for a person."""
    confidence: float
    """Roughly the chance that the turn needs it, from 0 to 1; 1 where a rule picked it."""


@dataclass(frozen=True)
class Selection:
    """The tools for one turn, likeliest first. `name in selection` says whether a tool is among them."""

    picks: tuple[Pick, ...]
    is_unsure: bool
    """Whether there is a fair chance that the needed tool is not among the picks."""

    @property
    def names(self) -> list[str]:
        """The names of the picked tools."""
        return [pick.name for pick in self.picks]

    def __contains__(self, name: object) -> bool:
        return name in self.names


class Selector:
    """Picks the tools of one catalog that a turn needs. Build it once, and share it between threads.

    Args:
        tools: Tools in any provider's format, an MCP `tools/list` result, or the path of a file with either.
        model: `english`, `multilingual`, a model's folder, or `none` for keywords and BM25 alone.
        pin: Names or globs, such as `git_*`, of tools that are always selected.
        max_tools: The most tools that are ranked into a selection.
        token_budget: The most tokens that those may take, once simplified.
        standing_tools: Whether an agent's tools for asking, finishing, to-do lists, the shell and files are always
            selected.

    Raises:
        ToolsError: There is no tool, two share a name, or the file cannot be read.
        SettingError: A glob or a number is invalid.
        ModelError: The embedding model cannot be downloaded or loaded.
    """

    def __init__(
        self,
        tools: Tools,
        *,
        model: str | os.PathLike[str] = "english",
        pin: str | Iterable[str] = (),
        max_tools: int = 15,
        token_budget: int | None = None,
        standing_tools: bool = True,
    ) -> None:
        name = os.fspath(model)
        options = {
            "model": None if name.lower() == "none" else name,
            "pins": _texts(pin),
            "max_tools": _count("max_tools", max_tools),
            "token_budget": None if token_budget is None else _count("token_budget", token_budget),
            "standing_tools": standing_tools,
        }
        self._native = _native.Selector(as_json(tools), options)

    def select(self, request: str, *, earlier: Iterable[str] = ()) -> Selection:
        """The tools for a user's `request`. `earlier` are that user's requests before it, oldest first."""
        picks, is_unsure = self._native.select([*_texts(earlier), _encodable(request)])
        return Selection(tuple(Pick(*pick) for pick in picks), is_unsure)

    def find(self, wish: str) -> list[str]:
        """The names of the few tools that a model may mean by `wish`: a name, a misspelt name or a description."""
        return self._native.find(_encodable(wish))


def _count(name: str, value: object) -> int:
    if not isinstance(value, int) or not 1 <= value <= sys.maxsize:
        raise SettingError(f"`{name}` is {value!r}; expected a whole number, 1 or more")
    return value


def _texts(texts: str | Iterable[str]) -> list[str]:
    return [_encodable(text) for text in ([texts] if isinstance(texts, str) else texts)]


def _encodable(text: str) -> str:
    """Text that was cut in the middle of an emoji holds half a surrogate pair."""
    return str.encode(text, errors="replace").decode()
