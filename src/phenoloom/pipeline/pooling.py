"""`ph.share` and `ph.merge`: what may leave a site, and the pooled result of several sites."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from phenoloom.data.atomic import StrPath, check_folder_destination, own_manifest
from phenoloom.data.counts import Counts, Window
from phenoloom.data.embedding import Embedding
from phenoloom.data.events import Events
from phenoloom.data.storage import saved_kind
from phenoloom.data.window import parse_window
from phenoloom.federation import sending
from phenoloom.federation.fingerprint import Fingerprint
from phenoloom.federation.merging import merge_counts, merge_embeddings, site_table
from phenoloom.federation.noise import Budget
from phenoloom.federation.options import DEFAULT_DELTA, ShareOptions, check_dim
from phenoloom.federation.parts import Mergeable, open_parts
from phenoloom.federation.share import COUNTS, Share
from phenoloom.pipeline.arguments import as_list
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import tell

if TYPE_CHECKING:
    from phenoloom.federation.shared_model import SharedModel


def share(
    source: Any,
    *,
    out: StrPath | None = None,
    kind: str | None = None,
    min_cell: int | None = None,
    dim: int | None = None,
    window: Window | None = None,
    site: str | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    vocabulary: Any = None,
    seed: int = 0,
    threads: int | None = None,
    memory: str | int | None = None,
    **read_options: Any,
) -> "Share | SharedModel":
    """What may leave this site, from its records or from a phenotype model.

    `kind` is "embedding" (the default) or "counts". Codes and cells of fewer than `min_cell`
    patients (default 11) are withheld. `epsilon` uses differential privacy instead, on the public
    `vocabulary`. The result has `.statement` and `.save(path)`; `out` saves it at once.
    """
    options = ShareOptions(kind, min_cell, dim, window, site, epsilon, delta, vocabulary, seed)
    shared: Share | SharedModel
    if (model := _model_in(source)) is not None:
        shared = _share_model(model, options, out, read_options)
    else:
        if out is not None:
            check_folder_destination(out, "share")
        make = _share_summary if epsilon is None else _share_privately
        shared = make(source, options, read_options | {"threads": threads, "memory": memory})
    if out is not None:
        shared.save(out)
    return shared


def merge(
    *shares: Mergeable | Sequence[Mergeable],
    out: StrPath | None = None,
    dim: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    memory: str | int | None = None,
) -> Embedding | Counts:
    """One Embedding or Counts from shares and earlier merges, given as folders or objects.

    The order of the sites does not matter. Nothing is random, and `seed` is only recorded.
    """
    check_dim(dim)
    parts = open_parts([one for given in shares for one in as_list(given)])
    is_counts = parts[0].kind == COUNTS
    if is_counts and dim is not None:
        raise InputError("These shares are counts, which have no --dim. Give it to `embed` later.")
    if out is not None:
        check_folder_destination(out, "counts" if is_counts else "embedding")
    merged: Embedding | Counts
    if is_counts:
        merged = merge_counts(parts, threads, memory)
    else:
        merged = merge_embeddings(parts, dim, seed, threads)
    if out is not None:
        merged.save(out)
    return merged


def merged_sites(merged: Embedding | Counts) -> pd.DataFrame:
    """One row a site: its patients, threshold or budget, features, own features and weight."""
    if not merged.settings.get("pooling"):
        raise InputError("This is not the result of `merge`, so it has no sites.")
    return site_table(merged)


def _model_in(source: Any) -> Any:
    """The model or its folder, if that is what `source` is. Other results are refused."""
    sources = as_list(source)
    for one in sources:
        is_path = isinstance(one, str | PathLike)
        kind = saved_kind(one) if is_path else _kind_of(one)
        if kind == "phenotypes" and len(sources) == 1:
            return getattr(one, "model_", one)
        if kind in ("counts", "embedding", "share", "run", "phenotypes"):
            raise InputError(
                f"{one if is_path else 'The source'} is a {kind!r} result. `share` takes the "
                "health records themselves, or one phenotype model (in a run, its phenotypes "
                "folder)."
            )
    return None


def _kind_of(source: Any) -> str | None:
    # By name, since the phenotype package is slow to import.
    kinds = {"Counts": "counts", "Embedding": "embedding", "Share": "share"}
    kinds |= dict.fromkeys(["PhenotypeModel", "Phenotyper"], "phenotypes")
    return kinds.get(type(source).__name__)


def _share_model(
    model: Any, options: ShareOptions, out: StrPath | None, read_options: dict[str, Any]
) -> "SharedModel":
    from phenoloom.federation.shared_model import share_model
    from phenoloom.phenotypes.model import PhenotypeModel

    options.check_for_model(read_options)
    if out is not None:
        earlier = own_manifest(check_folder_destination(out, "phenotypes"))
        if earlier and "seal" not in earlier:
            raise InputError(f"{out} holds a site's own model. Give another folder for --out.")
    if isinstance(model, str | PathLike):
        model = PhenotypeModel.load(model)
    if not isinstance(model, PhenotypeModel):
        raise InputError("This Phenotyper has no model yet. Call fit first.")
    return share_model(model, options.threshold, options.site)


def _share_summary(source: Any, options: ShareOptions, reading: dict[str, Any]) -> Share:
    from phenoloom.cooccurrence.counting import count_batches, count_events

    min_cell, running = options.threshold, {k: reading[k] for k in ("threads", "memory")}
    window, batches, whole = _records(source, options.window, reading)
    fingerprint = Fingerprint()
    batches = fingerprint.watching(batches)
    counting = {"cell_patients": options.kind == COUNTS and min_cell > 1, **running}
    if whole:
        counts = count_events(*batches, window=window, min_patients=min_cell, **counting)
    else:
        counts = count_batches(batches, window, min_cell, **counting)
    site = sending.counted_site(counts, options.site, fingerprint.digest, min_cell)
    if min_cell == 1:
        tell("Caution: --min-cell 1 withholds nothing. Send this to trusted partners only.")
    if options.kind == COUNTS:
        return sending.counts_share(counts, site, min_cell)
    return sending.embedding_share(
        counts, site, min_cell, options.dim, options.seed, running["threads"]
    )


def _share_privately(source: Any, options: ShareOptions, reading: dict[str, Any]) -> Share:
    """No default is taken from the data: that choice would be a release without noise."""
    from phenoloom.federation.public_codes import read_vocabulary, stated_rollups

    budget = Budget(options.epsilon or 0, options.delta or DEFAULT_DELTA)
    vocabulary = read_vocabulary(options.vocabulary)
    asked = reading.get("rollup")
    rollups = stated_rollups(asked)
    reading = reading | {"rollup": ["none", asked]}
    given = "patient" if options.window is None else options.window
    window, batches, _ = _records(source, given, reading)
    return sending.private_share(
        batches,
        vocabulary,
        budget,
        name=options.site,
        window=window,
        rollups=rollups,
        dim=options.dim,
        seed=options.seed,
        threads=reading["threads"],
    )


def _records(
    source: Any, window: Window | None, reading: dict[str, Any]
) -> tuple[Window, Iterable[Events], bool]:
    from phenoloom.pipeline.counting import batches_of
    from phenoloom.pipeline.reading import scan

    window = None if window is None else parse_window(window)
    return batches_of(scan(source, **reading), window, reading["memory"])
