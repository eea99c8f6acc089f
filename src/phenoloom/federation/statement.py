"""The README.txt of a shared folder, written for a privacy officer."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from phenoloom.data.counts import Counts, Window
from phenoloom.data.embedding import Embedding
from phenoloom.federation.share import Share
from phenoloom.federation.site import Site

if TYPE_CHECKING:
    from phenoloom.phenotypes.model import PhenotypeModel

_WIDTH = 88
_NO_ROWS = "No patient's row, and no patient or visit id, date, note text or file path."
_NAMES = (
    "Codes and their names are copied as they stand in the records and name tables. Read "
    "through them if a code or name could be free text."
)
_REPEATS = (
    "Two shares of overlapping patients can be compared, and their difference describes the "
    "patients who are in only one. Share each group of patients once."
)
_INFORMAL = (
    "This is a threshold rule, not a mathematical guarantee. Someone who already knows nearly all "
    "of the site's records could learn about the rest."
)
_FINGERPRINT = (
    "a fingerprint: one 64-bit digest of all the records together, which lets a merge notice the "
    "same data twice. Only someone who holds every id and record can reproduce it."
)


def _layout(
    title: str,
    opening: str,
    holds: Sequence[str],
    withheld: Sequence[str],
    guaranteed: Sequence[str],
    not_guaranteed: Sequence[str],
) -> str:
    checking = [
        "The .parquet files are tables that R (arrow), Python (pandas) and DuckDB open. Nothing "
        "in the folder is a program.",
        "manifest.json has the size and SHA-256 checksum of every file, and its own checksum "
        'under "seal". A changed folder is refused. The seal is not a signature: to be sure of '
        "the sender, compare it with the site by another channel.",
    ]
    sections = {
        "What this folder holds": holds,
        "What was withheld": withheld,
        "What this guarantees": guaranteed,
        "What this does not guarantee": not_guaranteed,
        "How to check it": checking,
    }
    blocks = [f"{title}\n{'=' * len(title)}", textwrap.fill(opening, _WIDTH)]
    for heading, points in sections.items():
        lines = [textwrap.fill(f"* {point}", _WIDTH, subsequent_indent="  ") for point in points]
        blocks.append("\n".join([heading, "-" * len(heading), *lines]))
    return "\n\n".join(blocks) + "\n"


def share_statement(share: Share) -> str:
    content, site = share.content, share.site
    if isinstance(content, Counts):
        return _exact(content, site) if site.min_cell == 1 else _suppressed(content, site)
    return _private(content, site) if site.privacy else _embedding(content, site)


def model_statement(
    site: str | None, min_cell: int, model: "PhenotypeModel", codes: int, emptied: int, lost: float
) -> str:
    """`codes` and `emptied` phenotypes were withheld, with the share `lost` of squared weight."""
    thresholded = min_cell > 1
    return _layout(
        "Phenotype model" if thresholded else "Phenotype model with NO small-cell protection",
        f"This folder is a model fitted at {site or 'one site'}. A phenotype is a weighted list "
        "of medical codes that tend to occur together. Another site can score its own patients "
        "with `phenoloom predict`, and test the model with `phenoloom evaluate`.",
        [
            f"phenotypes.parquet, background.parquet and features.parquet: {model.rank} "
            f"phenotypes over {len(model.features):,} codes, with names, weights and numbers of "
            "patients.",
            "summary.parquet: each phenotype's title, size and link with the outcome, if any.",
            "covariates.parquet and manifest.json: the remaining coefficients and the settings.",
        ],
        ["The history of the fit and the description of the cohort."]
        + thresholded
        * [
            f"{codes:,} codes of fewer than {min_cell} patients and {emptied} phenotypes of fewer "
            f"than {min_cell} members: {max(lost, 0):.0%} of the model's squared weight. Where "
            "any is withheld, scores differ from the original model's.",
            "A phenotype's outcome figures, unless its members and the others, with and without "
            f"the outcome, are all groups of at least {min_cell}.",
            "Exact numbers of patients: all are rounded down.",
        ],
        [_NO_ROWS] + thresholded * [f"Every code and phenotype has at least {min_cell} patients."],
        [
            _INFORMAL,
            "Weights are computed from all patients, and reflect how common each code is.",
            "Phenotype titles and covariate names are as the site wrote them.",
            _NAMES,
        ],
    )


def _opening(site: Site, window: Window) -> str:
    span = {"patient": "anywhere in the record", "visit": "in one visit"}.get(
        str(window), f"at most {window} days apart"
    )
    about = "" if site.min_cell == 1 else "at least "
    patients = f"{about}{site.patients:,} patients" if site.patients else "the patients"
    return (
        f"This folder summarises {patients} of {site.name or 'one site'}, to be pooled with "
        "other sites by `phenoloom merge`. It is made from counts of which medical codes occur "
        f"together. A cell is a pair of codes, and its size is the number of distinct patients "
        f"who have both {span}."
    )


def _rare_codes(site: Site) -> str:
    return (
        f"Every code of fewer than {site.min_cell} patients. The codes left out, "
        f"{site.withheld_features:,} in all, are not named."
    )


def _embedding(embedding: Embedding, site: Site) -> str:
    features, dim = embedding.vectors.shape
    cells = features * (features + 1) // 2
    thresholded = site.min_cell != 1
    rounding = f", rounded down to a multiple of {site.min_cell}" if thresholded else ""
    return _layout(
        "Site embedding" if thresholded else "Site embedding with NO small-cell protection",
        _opening(site, embedding.settings["window"]),
        [
            f"vectors.parquet: {features:,} codes, each with its name, its number of patients"
            f"{rounding}, and {dim} numbers that place it near the codes it tends to occur with.",
            f"manifest.json: the settings, the site's weight in a merge, and {_FINGERPRINT}",
        ],
        [
            _rare_codes(site),
            f"Every cell, of any size. The vectors have {features * dim:,} numbers in all, "
            f"against {cells:,} cells.",
        ],
        [_NO_ROWS]
        + thresholded
        * [
            f"Every code here has at least {site.min_cell} distinct patients.",
            "There are too few dimensions for the cells to be solved for.",
        ],
        [
            _INFORMAL
            if thresholded
            else "It was made with --min-cell 1, so codes of very few patients may be named and "
            "the vectors may give single cells back. It is for trusted partners only.",
            "The vectors are computed from all cells, small ones included. They show which pairs "
            "of codes are more or less likely, and so allow a guess at whether a rare pair occurs.",
            _REPEATS,
            _NAMES,
        ],
    )


def _suppressed(counts: Counts, site: Site) -> str:
    released = np.count_nonzero(counts.values["patients"])
    withheld = len(counts.b) - released
    return _layout(
        "Counts with small cells withheld",
        _opening(site, counts.window),
        [
            f"features.parquet: {len(counts.features):,} codes with their names. The patients "
            f"column is a lower bound: the code's largest cell here, or else {site.min_cell}.",
            f"pairs.parquet: {released:,} cells with their numbers of patients and of pairs of "
            "events. The columns a and b are rows of features.parquet, counted from 0.",
            "withheld.parquet: which cells were withheld, with no number. A cell of two listed "
            "codes that is in neither table is a true zero.",
            f"manifest.json: the settings, and {_FINGERPRINT}",
        ],
        [
            _rare_codes(site),
            f"The numbers in {withheld:,} cells of fewer than {site.min_cell} patients.",
            "All totals by code, all sums weighted by record length, and the exact number of "
            "patients, since a withheld cell could be worked out from them.",
        ],
        [
            _NO_ROWS,
            f"Every code, and every cell with a number, has at least {site.min_cell} distinct "
            "patients.",
        ],
        [
            _INFORMAL,
            "Listing a cell as withheld says that at least one patient has both codes, and a "
            "true zero says that none has.",
            "Where one code is by definition the sum of others (a code that everyone has, and "
            "male and female), its cells act as totals, and a withheld cell can follow from "
            "them. Leave such codes out of the records.",
            _REPEATS,
            _NAMES,
        ],
    )


def _exact(counts: Counts, site: Site) -> str:
    return _layout(
        "Exact counts with NO small-cell protection",
        _opening(site, counts.window),
        [
            f"features.parquet: all {len(counts.features):,} codes, with their names and exact "
            "numbers of patients and events.",
            f"pairs.parquet: all {len(counts.b):,} cells that are not zero, plain and weighted "
            "by record length. The columns a and b are rows of features.parquet, counted from 0.",
            f"manifest.json: the settings, and {_FINGERPRINT}",
        ],
        ["No code and no cell: it was made with --min-cell 1."],
        [_NO_ROWS],
        [
            "A code that one patient has is listed with every code paired with it, which can be "
            "that patient's whole list of codes. Treat this folder as patient-level data, for "
            "trusted partners or for this site's own later use.",
            _NAMES,
        ],
    )


def _private(embedding: Embedding, site: Site) -> str:
    account = site.privacy or {}
    epsilon, delta = account["epsilon"], account["delta"]
    return _layout(
        "Differentially private site embedding",
        _opening(site, embedding.settings["window"]),
        [
            f"vectors.parquet: all {len(embedding.features):,} codes and names of a public "
            f"vocabulary, each with {embedding.dim} noisy numbers that place it near the codes it "
            "tends to occur with. They are zero where its noisy frequency was too low.",
            "manifest.json: the settings, a random identifier, the site's weight in a merge "
            "(computed from noisy numbers), and the account of every noisy release and its cost.",
        ],
        [
            "Every exact number, the number of patients included.",
            "Every code outside the vocabulary. A listed code need not occur at this site, and "
            "noise can give a vector to a code that few patients or none have.",
        ],
        [
            _NO_ROWS,
            f"Differential privacy for each patient, with epsilon {epsilon:g} and delta "
            f"{delta:g}. Adding or removing one patient's whole record multiplies the probability "
            f"of any outcome by at most e^{epsilon:g}, plus {delta:g}, whatever else is known.",
            "Each patient's contribution was clipped, and the noise was drawn by OpenDP from a "
            "secure source. The seed in the manifest does not reproduce it.",
        ],
        [
            "A smaller epsilon protects more. Above about 3, the bound alone allows a person who "
            "knows all other records to be fairly sure whether one patient is included.",
            "It holds only if the vocabulary and options were chosen without looking at these "
            "records, and if each person has one patient id.",
            "Every further share of the same patients spends its own budget, and they add up.",
            "Facts about groups, such as which codes go together, are the purpose of the share "
            "and are not hidden.",
        ],
    )
