"""Checks the reading options as users give them, on the command line or in Python."""

from collections.abc import Mapping
from typing import Any

from phenoloom.runtime.errors import InputError
from phenoloom.sources.event_columns import COLUMN_NAMES
from phenoloom.sources.reading import ReadOptions
from phenoloom.sources.recognition import FORMATS
from phenoloom.tables.times import DATE_ORDERS


def read_options(**given: Any) -> ReadOptions:
    columns = _assignments(given.get("column"), "--column", "patient_id=MRN")
    for name in columns:
        _choice(name, "--column", COLUMN_NAMES)
    wide = _assignments(given.get("wide"), "--wide", "dx=diagnosis")
    if not all(wide.values()):
        raise InputError("--wide lacks a modality. Write it as in --wide dx=diagnosis.")
    return ReadOptions(
        format=_choice(given.get("format_in"), "--format-in", FORMATS),
        columns=columns,
        modality=(given.get("modality") or "").strip().lower() or None,
        modalities=_words(given.get("modalities")) or None,
        wide={pattern: modality.lower() for pattern, modality in wide.items()},
        table=given.get("table"),
        date_order=_choice(given.get("date_order"), "--date-order", DATE_ORDERS),
        assertions=_words(given.get("assertions")) or ReadOptions.assertions,
        system=_assignments(given.get("system"), "--system", None),
    )


def _choice(value: str | None, option: str, choices: tuple[str, ...]) -> str | None:
    if value is not None and value.lower() not in choices:
        raise InputError(f"{option} has {value!r}. Give one of {', '.join(choices)}.")
    return value and value.lower()


def _items(given: Any) -> list[str]:
    return [str(it) for it in (given if isinstance(given, list | tuple | set) else [given]) if it]


def _words(given: Any) -> tuple[str, ...]:
    words = (word.strip().lower() for item in _items(given) for word in item.split(","))
    return tuple(filter(None, words))


def _assignments(given: Any, option: str, example: str | None) -> dict[str, str]:
    """NAME=VALUE items as a dict. Without an `example` to show, a bare value is allowed."""
    if not isinstance(given, Mapping):
        items = _items(given)
        if example and (wrong := [item for item in items if "=" not in item]):
            raise InputError(f"{option} has {wrong[0]!r}. Write it as in {option} {example}.")
        given = dict((item if "=" in item else f"={item}").split("=", 1) for item in items)
    return {name.strip().lower(): str(value or "").strip() for name, value in given.items()}
