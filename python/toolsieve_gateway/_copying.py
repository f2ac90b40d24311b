"""Copies that run no constructor, since an SDK's own `copy` can lose options or read the environment afresh."""

from functools import cached_property
from typing import Any, TypeVar

T = TypeVar("T")


def copy_with(original: T, **changes: Any) -> T:
    """A shallow copy with its own dictionaries, and without the parts that `original` has made for itself."""
    kind = type(original)
    state = {
        name: dict(value) if type(value) is dict else value
        for name, value in vars(original).items()
        if not _is_made_on_demand(kind, name, value)
    }
    # Whole at once: were a half-made copy collected, its destructor would close the original's connections.
    copy = object.__new__(kind)
    vars(copy).update(state | changes)
    return copy


def _is_made_on_demand(kind: type, name: str, value: object) -> bool:
    """Plain values, such as a region, are kept under such properties too, and cannot be made again."""
    return isinstance(getattr(kind, name, None), cached_property) and type(value).__module__ != "builtins"
