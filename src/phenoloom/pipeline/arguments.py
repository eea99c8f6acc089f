"""The loose forms in which the public functions take their arguments."""

from collections.abc import Iterable
from typing import Any


def as_list(given: Any) -> list[Any]:
    """None, one item or several."""
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) else [given]


def take_options(options: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Remove the named options, and return those that were given."""
    taken = {name: options.pop(name) for name in names if name in options}
    return {name: value for name, value in taken.items() if value is not None}
