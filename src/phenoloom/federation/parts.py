"""The inputs of a merge, and the reasons why some cannot be merged."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from phenoloom.data.atomic import StrPath
from phenoloom.data.counts import Counts
from phenoloom.data.embedding import Embedding
from phenoloom.data.features import KEY
from phenoloom.data.sealing import check_table
from phenoloom.data.storage import open_result, saved_kind
from phenoloom.federation.receiving import check_pooling
from phenoloom.federation.share import COUNTS, Share
from phenoloom.runtime.errors import InputError

Mergeable = Share | Counts | Embedding | StrPath
# Two different populations never agree on the patients of codes of this many different sizes.
_TELLING_SIZES = 30


@dataclass(frozen=True, eq=False)
class Part:
    """A site's share, or an earlier merge of several."""

    label: str  # As the user gave it, for messages.
    kind: str
    content: Embedding | Counts
    # Each has name, named (by --site), fingerprint, patients, min_cell, epsilon, delta, precision.
    sites: list[dict[str, Any]]
    merged: bool

    @property
    def precision(self) -> float:
        return sum(site["precision"] for site in self.sites)


def open_parts(given: Sequence[Mergeable]) -> list[Part]:
    """Checked against each other, with distinct site names, in an order of their own."""
    if not given:
        raise InputError("There is nothing to merge. Give the folders that `share` wrote.")
    parts = [_open(item, number) for number, item in enumerate(given, 1)]
    for first, second in combinations(parts, 2):
        _check_compatible(first, second)
        _check_different(first, second)
    parts.sort(key=lambda part: (not part.merged, part.sites[0]["fingerprint"]))
    taken = {site["name"] for part in parts for site in part.sites if part.merged or site["named"]}
    for part in parts:
        if not (part.merged or (site := part.sites[0])["named"]):
            if site["name"] in taken:
                site["name"] += f" ({site['fingerprint'][:6]})"
            taken.add(site["name"])
    return parts


def _open(item: Mergeable, number: int) -> Part:
    label = name = f"input {number}"
    if not isinstance(item, Share | Counts | Embedding):
        label, name = str(item), re.sub(r"[^\w .-]", "_", Path(item).resolve().name)[:60]
        item = _load(item)
    if isinstance(item, Share):
        site, privacy = item.site, item.site.privacy or {}
        record = {
            "name": site.name or name,
            "named": site.name is not None,
            "fingerprint": site.fingerprint,
            "patients": site.patients,
            "min_cell": site.min_cell,
            "epsilon": privacy.get("epsilon"),
            "delta": privacy.get("delta"),
            "precision": site.precision,
        }
        return Part(label, item.kind, item.content, [record], merged=False)
    pooling = item.settings.get("pooling")
    if not pooling or (isinstance(item, Embedding) and pooling["kind"] == COUNTS):
        raise _not_a_share(label, "counts" if isinstance(item, Counts) else "embedding")
    if isinstance(item, Counts) and item.min_patients > 1:
        raise InputError(
            f"{label} has lost its codes of under {item.min_patients} patients, so a sum with it "
            "would be wrong. Merge the unfiltered counts, and filter afterwards."
        )
    return Part(label, pooling["kind"], item, pooling["sites"], merged=True)


def _load(path: StrPath) -> Share | Counts | Embedding:
    kind = saved_kind(path)
    if kind in (None, "share"):
        return Share.load(path)  # Which says what is wrong with anything unreadable.
    saved = open_result(path)
    if kind not in ("counts", "embedding") or not saved.settings.get("pooling"):
        raise _not_a_share(str(path), kind)
    check_pooling(saved)
    for file in saved.folder.glob("*.parquet"):
        check_table(file)
    return (Counts if kind == "counts" else Embedding).load(path)


def _not_a_share(label: str, kind: str) -> InputError:
    cause = {
        "counts": "is the unsuppressed output of `count`, which must not leave its site",
        "embedding": "is the output of `embed`, which may name rare codes",
        "phenotypes": "is a phenotype model, which is used with `predict` and never merged",
    }.get(kind, f"is a saved {kind!r} result")
    remedy = "`phenoloom share SOURCE --out DIR`"
    if kind == "counts":
        remedy = "`phenoloom share SOURCE --kind counts --out DIR` (--min-cell 1 keeps it exact)"
    return InputError(f"{label} {cause}. At each site, run {remedy}, and merge those folders.")


def _check_compatible(first: Part, second: Part) -> None:
    def compared(part: Part) -> dict[str, str]:
        settings = part.content.settings
        return {
            "kinds": part.kind,
            "windows": str(settings["window"]),
            "roll-ups": ", ".join(sorted(settings["rollups"])) or "none",
            "methods": str(settings.get("method")),
        }

    remedies = {
        "kinds": "the same --kind, and either all with --epsilon or none",
        "windows": "the same --window",
        "roll-ups": "the same --rollup",
        "methods": "the same version of phenoloom",
    }
    for (what, ours), theirs in zip(
        compared(first).items(), compared(second).values(), strict=True
    ):
        if ours != theirs:
            raise InputError(
                f"The {what} differ: {first.label} has {ours}, and {second.label} has {theirs}. "
                f"Share again with {remedies[what]}."
            )


def _check_different(first: Part, second: Part) -> None:
    fingerprints = [{site["fingerprint"] for site in part.sites} for part in (first, second)]
    names = [{site["name"] for site in part.sites if site["named"]} for part in (first, second)]
    if fingerprints[0] & fingerprints[1] or _same_sizes(first, second):
        raise InputError(
            f"A site is given twice: {first.label} and {second.label} hold the same records, "
            "which would count double. Leave one out."
        )
    if repeated := names[0] & names[1]:
        raise InputError(
            f"A site is given twice: {first.label} and {second.label} both hold the site "
            f"{min(repeated)!r}. Leave one out or, if they are different patients, share again "
            "under another --site."
        )


def _same_sizes(first: Part, second: Part) -> bool:
    """Catches the same records under new ids."""
    ours, theirs = first.content.features, second.content.features
    columns = [*KEY, "patients"]
    if "patients" not in ours or ours["patients"].nunique() < _TELLING_SIZES:
        return False
    return ours[columns].equals(theirs[columns])
