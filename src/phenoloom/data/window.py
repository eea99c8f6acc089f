"""Which events of a patient pair: those within some days, in one visit, or all of them."""

from numbers import Integral

import numpy as np
import pandas as pd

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
    if window is not None:
        return checked_window(window, events.time is not None, events.visit is not None)
    if events.time is None:
        return "patient"
    size = len(events.features)
    total = np.bincount(events.feature, minlength=size)
    undated = np.bincount(events.feature[np.isnat(events.time)], minlength=size)
    return window_for(None, events.features.assign(events=total, dated=total - undated))


def window_for(window: Window | None, tally: pd.DataFrame) -> Window:
    """The same from each feature's modality and numbers of `events`, `dated` and `with_visit`.

    The default is thirty days where there are times, unless a modality would then have no pairs.
    """
    if window is not None:
        return checked_window(window, tally["dated"].any(), tally["with_visit"].any())
    sums = tally.groupby("modality")[["events", "dated"]].sum()
    never_dated = sums["events"][sums["dated"] == 0].sum()
    return DEFAULT_DAYS if never_dated < _UNDATED_SHARE * sums["events"].sum() else "patient"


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
