"""Colours that stay apart with colour blindness (after Okabe and Ito), the same in every figure."""

from collections.abc import Iterable
from itertools import cycle

INK = "#1f2a33"
GREY = "#76828c"
BLUE, ORANGE, GREEN = "#1f6aa5", "#d9822b", "#1b8a6b"
_BY_MODALITY = {
    "diagnosis": BLUE,
    "drug": ORANGE,
    "procedure": GREEN,
    "note": "#b5569a",
    "lab": "#56b4e9",
    "treatment": "#8c6d31",
}


def modality_colours(modalities: Iterable[str]) -> dict[str, str]:
    """A usual modality always has its own colour, and any other takes one that is free."""
    names = list(modalities)
    free = cycle([*(colour for name, colour in _BY_MODALITY.items() if name not in names), GREY])
    return {name: _BY_MODALITY.get(name) or next(free) for name in names}
