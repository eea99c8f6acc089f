"""Which events of a patient pair: those within some days, in one visit, or all of them."""

from numbers import Integral

import numpy as np

from phenoloom.data.counts import Window
from phenoloom.data.events import Events
from phenoloom.runtime.errors import InputError

DEFAULT_DAYS = 30
MAX_DAYS = 100_000
# A modality with no dates and this share of the events would be lost to a day window.
_UNDATED_SHARE = 0.05


def parse_window(window: Window) -> Window:
    """A number of days, "visit" or "patient", from any spelling of them."""
    text = str(window).strip().lower()
    if text in ("visit", "patient"):
        return text
    is_days = text.isdecimal() and isinstance(window, str | Integral)
    if is_days and int(text) <= MAX_DAYS:
        return int(text)
    raise InputError(
        f"--window is {window!r}. Give a whole number of days from 0 to {MAX_DAYS:,}, "
        "'visit' or 'patient'."
    )


def resolve_window(window: Window | None, events: Events) -> Window:
    """The window to use for `events`: the given one if they allow it, or else the default."""
    if window is None:
        return default_window(*dated_by_modality(events))
    return checked_window(window, events.time is not None, events.visit is not None)


def checked_window(window: Window, has_times: bool, has_visits: bool) -> Window:
    window = parse_window(window)
    if window == "visit" and not has_visits:
        raise InputError(
            "--window visit needs a visit_id column, and the events have none. "
            "Add one, or use --window patient."
        )
    if isinstance(window, int) and not has_times:
        raise InputError(
            f"--window {window} needs a time column, and the events have none. "
            "Add one, or use --window visit or --window patient."
        )
    return window


def default_window(dated: dict[str, int], total: dict[str, int]) -> Window:
    """Thirty days where there are times, unless that would leave a modality with no pairs."""
    never_dated = sum(events for modality, events in total.items() if not dated[modality])
    return DEFAULT_DAYS if never_dated < _UNDATED_SHARE * sum(total.values()) else "patient"


def dated_by_modality(events: Events) -> tuple[dict[str, int], dict[str, int]]:
    """The number of dated events, and of all events, in each modality."""

    def tally(feature: np.ndarray) -> dict[str, int]:
        features = events.features.assign(n=np.bincount(feature, minlength=len(events.features)))
        return features.groupby("modality")["n"].sum().to_dict()

    total = tally(events.feature)
    if events.time is None:
        return dict.fromkeys(total, 0), total
    undated = tally(events.feature[np.isnat(events.time)])
    return {modality: total[modality] - undated[modality] for modality in total}, total
