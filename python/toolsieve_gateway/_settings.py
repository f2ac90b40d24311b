"""Keywords as the JSON that the native module reads. It knows their names and checks their values."""

import json
import os
from collections.abc import Mapping, Sequence, Set
from datetime import timedelta

from .errors import SettingError

Value = str | int | float | bool | os.PathLike[str] | timedelta
Setting = Value | Sequence[Value] | Set[str] | None
"""A flag's value, or several for a flag that may be repeated. `None` leaves the setting alone."""

# The command's default of ten minutes would hold up a program that ends with a stream unread.
DRAIN_SECONDS = 1


def encode(settings: Mapping[str, Setting]) -> str:
    """Equal settings give equal text."""
    given = {name: _plain(name, value) for name, value in settings.items() if value is not None}
    if "listen" in given:
        raise SettingError("`listen` is no setting here, as the port is a private one; use `toolsieve serve`")
    return json.dumps({"drain_timeout": DRAIN_SECONDS} | given, sort_keys=True)


def _plain(name: str, value: object) -> object:
    if isinstance(value, str | bool):
        return value
    if isinstance(value, int | float):
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, list | tuple):
        return [_plain(name, item) for item in value]
    if isinstance(value, Set):
        return [_plain(name, item) for item in sorted(value, key=str)]
    raise SettingError(f"`{name}` cannot be of type {type(value).__name__}")
