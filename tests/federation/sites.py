"""Synthetic sites with a planted structure, and a way to alter a shared folder."""

import json

import numpy as np
import pandas as pd

from phenoloom.data.features import union
from phenoloom.data.sealing import seal

CLUSTERS, CODES = 6, 12


def clustered_frame(seed, patients=600, stray=0.1):
    """Each patient draws codes from one cluster, and a few from any. Code "3-7" is in cluster 3."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), rng.integers(2, 9, patients))
    cluster = rng.integers(0, CLUSTERS, patients)[patient]
    elsewhere = rng.integers(0, CLUSTERS, len(patient))
    cluster = np.where(rng.random(len(patient)) < stray, elsewhere, cluster)
    code = rng.integers(0, CODES, len(patient))
    return pd.DataFrame(
        {
            "patient_id": [f"patient-{seed}-{i}" for i in patient],
            "modality": np.where(code % 2, "drug", "diagnosis"),
            "code": [f"{k}-{c}" for k, c in zip(cluster, code, strict=True)],
        }
    )


def vocabulary_of(frame):
    return union([frame.assign(name=None)])


def cluster_contrast(embedding):
    """The mean cosine within clusters, less that between them."""
    cluster = embedding.features["code"].str.split("-").str[0].to_numpy()
    cosines = embedding.unit_vectors() @ embedding.unit_vectors().T
    same = cluster[:, None] == cluster
    return cosines[same & ~np.eye(len(same), dtype=bool)].mean() - cosines[~same].mean()


def folder_text(folder):
    """Everything that a reader of the folder could see, as text."""
    return "\n".join(
        pd.read_parquet(file).to_csv() if file.suffix == ".parquet" else file.read_text("utf-8")
        for file in sorted(folder.iterdir())
    )


def edit_manifest(folder, change, reseal=True):
    manifest = json.loads((folder / "manifest.json").read_text("utf-8"))
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    if reseal:
        seal(folder)
