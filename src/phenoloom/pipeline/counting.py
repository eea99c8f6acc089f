"""`ph.count`: co-occurrence counts of any source, in memory, in batches or on Spark."""

from collections.abc import Iterable
from typing import Any

from phenoloom.cooccurrence.counting import count_batches, count_events
from phenoloom.data.counts import Counts, Window
from phenoloom.data.events import Events
from phenoloom.data.window import parse_window, resolve_window, window_for
from phenoloom.pipeline.reading import scan
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.memory import memory_limit
from phenoloom.sources.extract import Extract


def count(
    source: Any,
    *,
    window: Window | None = None,
    min_patients: int | None = None,
    engine: str | None = None,
    threads: int | None = None,
    memory: str | int | None = None,
    **reading: Any,
) -> Counts:
    """Count the pairs of events of one patient that lie inside a window.

    source: what `read` takes, with its options in `reading`; or a Spark DataFrame.
    window: a number of days, "visit" or "patient". Default: 30 with times, else "patient".
    min_patients: leave out the codes that fewer patients have. Default: keep all.
    engine: "local" or "spark". Default: "spark" for a Spark DataFrame.
    memory: work through batches of whole patients to stay within this, such as "8GB".
    """
    window = None if window is None else parse_window(window)
    if min_patients is not None and min_patients < 1:
        raise InputError(f"--min-patients is {min_patients}. Give 1 or more.")
    least = min_patients or 1
    is_spark_frame = type(source).__module__.startswith("pyspark.")
    if engine == "spark" or (engine is None and is_spark_frame):
        from phenoloom.pipeline.spark_counting import count_with_spark

        counts = count_with_spark(source, is_spark_frame, window, threads, reading).frequent(least)
    elif engine in (None, "local"):
        records = scan(source, threads=threads, memory=memory, **reading)
        window, batches, is_whole = batches_of(records, window, memory)
        running: dict[str, Any] = {"threads": threads, "memory": memory}
        if is_whole:
            counts = count_events(*batches, window=window, min_patients=least, **running)
        else:
            counts = count_batches(batches, window, least, **running)
    else:
        raise InputError(f"--engine is {engine!r}. Give local or spark.")
    if counts.features.empty:
        raise InputError(f"No code has {least:,} or more patients. Lower --min-patients.")
    return counts


def batches_of(
    records: Events | Extract, window: Window | None, memory: str | int | None
) -> tuple[Window, Iterable[Events], bool]:
    """The window, batches of whole patients within `memory`, and whether there is just one."""
    if isinstance(records, Events):
        return resolve_window(window, records), [records], True
    limit = memory_limit(memory)  # Asked once: what is free changes as the source is read.
    window, is_whole = window_for(window, records.tally(limit)), records.fits(limit)
    # Beside a batch there must be room for the sum of those before it.
    return window, records.batches(limit if is_whole else limit // 2), is_whole
