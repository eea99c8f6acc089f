"""Brings a source to Spark and counts it there."""

import os
import re
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from phenoloom.cooccurrence.counting import report_unplaced
from phenoloom.cooccurrence.spark import count_on_spark
from phenoloom.data.assembly import events_from_table
from phenoloom.data.counts import Counts, Window
from phenoloom.data.events import Events
from phenoloom.data.provenance import Provenance
from phenoloom.data.window import resolve_window, window_for
from phenoloom.pipeline.arguments import as_list
from phenoloom.pipeline.reading import read, reading_plan
from phenoloom.runtime.errors import InputError, require_extra
from phenoloom.runtime.progress import stage, tell
from phenoloom.runtime.threads import thread_count
from phenoloom.sources.context import FOOTER_KEY
from phenoloom.sources.extract import describe_account
from phenoloom.sources.spark import clean_frame, frame_of
from phenoloom.vocabulary.recoding import Recoding, plan_recoding

_CLUSTER_STORAGE = re.compile(r"(abfss?|dbfs|file|gs|hdfs|s3a?|wasbs?):/")
_WORKER_MESSAGE = re.compile(r"phenoloom\.runtime\.errors\.\w+: (.+)")


def count_with_spark(
    source: Any, is_frame: bool, window: Window | None, threads: int | None, reading: dict[str, Any]
) -> Counts:
    """Unfiltered Counts. Spark reads flat Parquet itself; other sources are read here and sent."""
    require_extra("pyspark", "spark", "Counting on Spark")
    from pyspark.errors import PySparkException

    sources = as_list(source)
    try:
        if is_frame:
            return _count_frame(source, window, reading)
        if all(map(_is_flat_parquet, sources)):
            files = _session(threads).read.option("mergeSchema", True).parquet(*map(str, sources))
            return _count_frame(files, window, reading)
        events = read(source, threads=threads, **reading)
        window = resolve_window(window, events)
        frame = frame_of(_session(threads), events.to_arrow())
        return _count(frame, events.features, None, window, events.provenance)
    except PySparkException as error:
        if ours := _WORKER_MESSAGE.search(str(error)):
            raise InputError(ours[1]) from None
        raise InputError(f"Spark could not count: {str(error).strip().splitlines()[0]}") from error


def _count_frame(frame: Any, window: Window | None, reading: dict[str, Any]) -> Counts:
    options, request = reading_plan(**reading)
    with stage("Reading on Spark"):
        clean, tally, account = clean_frame(frame, options)
    if tally.empty:
        raise InputError(f"There are no events in {account.table} ({describe_account(account)}).")
    tell(describe_account(account))
    recoding = plan_recoding(tally, request, Provenance(), None, {})
    recoding.tell()
    provenance = recoding.described(Provenance())
    sent = replace(recoding, maps={})
    return _count(clean, recoding.groups, sent, window_for(window, tally), provenance)


def _count(
    frame: Any, features: Any, recoding: Recoding | None, window: Window, provenance: Provenance
) -> Counts:
    with stage("Counting pairs on Spark"):
        counts, unplaced = count_on_spark(frame, features, partial(_to_events, recoding), window)
    report_unplaced(unplaced, window)
    return replace(counts, rollups=tuple(provenance.rollups))


def _to_events(recoding: Recoding | None, table: pa.Table) -> Events:
    events = events_from_table(table, threads=1)
    return events if recoding is None else recoding.apply(events, threads=1)


def _is_flat_parquet(source: Any) -> bool:
    """A file that `convert` wrote is not: its footer holds roll-ups that Spark would not see."""
    import pyarrow.parquet as pq

    if not isinstance(source, str | os.PathLike):
        return False
    if _CLUSTER_STORAGE.match(str(source)):
        return True
    path = Path(source)
    first = next(path.glob("*.parquet"), path)
    try:
        footer = pq.read_metadata(first)
    except (OSError, pa.ArrowException):
        return False
    return "modality" in footer.schema.names and FOOTER_KEY not in (footer.metadata or {})


def _session(threads: int | None) -> Any:
    """The running session, or a new one as spark-submit or SPARK_REMOTE says, or a local one."""
    from pyspark.sql import SparkSession

    if (session := SparkSession.getActiveSession()) is not None:
        return session
    builder = SparkSession.builder.appName("phenoloom").config("spark.sql.session.timeZone", "UTC")
    if not {"PYSPARK_GATEWAY_PORT", "PYSPARK_SUBMIT_ARGS", "SPARK_REMOTE"} & os.environ.keys():
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        local = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.memory": "4g",
            "spark.driver.maxResultSize": "0",
            "spark.log.level": "FATAL",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
        builder = builder.master(f"local[{thread_count(threads)}]").config(map=local)
    return builder.getOrCreate()
