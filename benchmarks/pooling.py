"""What pooling and each level of privacy cost in known-pair AUC, and what a private share takes."""

import argparse
import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import phenoloom as ph
from benchmarks.embedding_quality import DIMS
from benchmarks.harness import SHARED_DATA, print_table, timed_command
from phenoloom.data.features import KEY, locate
from phenoloom.evaluation.known_pairs import known_pair_auc

SPLITS = 3
SITES = 3


class Task:
    def __init__(self, name):
        self.name, self.dim, self.folder = name, DIMS[name], SHARED_DATA / "tasks" / name
        self.events = ph.read(self.folder / "events.csv.gz")
        self.pairs = ph.read_known_pairs(self.folder / "known_pairs.csv.gz")
        self.pooled = ph.embed(self.events, dim=self.dim)

    def sites(self, seed, missing=False):
        """Patients dealt out at random. With `missing`, each site lacks its own fifth of codes."""
        rng = np.random.default_rng(seed)
        site = rng.permutation(self.events.n_patients) % SITES
        fifth = rng.permutation(len(self.events.features)) % 5
        parts = [self.events.take_patients(site == number) for number in range(SITES)]
        return [p.where(fifth[p.feature] != n) if missing else p for n, p in enumerate(parts)]

    def auc(self, embedding, on=None):
        """For each relation, among the features of `on` if that is given."""
        if on is not None:
            rows = locate(on.features, embedding.features)
            rows = rows[rows >= 0]
            features = embedding.features.iloc[rows].reset_index(drop=True)
            embedding = ph.Embedding(features, embedding.vectors[rows])
        return known_pair_auc(embedding, self.pairs).set_index("relation")["auc"]

    def covered(self, embedding):
        scores = known_pair_auc(embedding, self.pairs)
        return f"{scores['covered'].sum() / scores['pairs'].sum():.0%}"

    def vocabulary(self):
        """For nhds, all of ICD-9-CM. No such list is at hand for nhanes: its codes stand in."""
        if self.name != "nhds":
            return self.events.features[KEY]
        files = {"diagnosis": "$dxref 2015.csv", "procedure": "$prref 2015.csv"}
        rows = [
            (modality, code)
            for modality, file in files.items()
            for code in re.findall(r"(?m)^'(\w+) *'", (SHARED_DATA / "ccs" / file).read_text())
        ]
        return pd.DataFrame(rows, columns=KEY)


def default_merges(task, missing):
    """Each comparison is made on the same features: the merge's, or the single site's."""
    splits = []
    for seed in range(SPLITS):
        shares = [ph.share(site, dim=task.dim) for site in task.sites(seed, missing)]
        merged = ph.merge(shares, dim=task.dim)
        alone = pd.concat([task.auc(share.content) for share in shares], axis=1)
        beside = pd.concat([task.auc(merged, share.content) for share in shares], axis=1)
        columns = {"pooled run": task.auc(task.pooled, merged), "merge": task.auc(merged)}
        columns |= {"best site": alone.max(axis=1), "gain": (beside - alone).min(axis=1)}
        splits.append(pd.DataFrame(columns))
    by_relation = pd.concat(splits).eval("loss = `pooled run` - merge").groupby("relation")
    table = by_relation.mean().drop(columns=["loss", "gain"])
    table["worst loss"] = by_relation["loss"].max()
    table["least gain over a site, on its features"] = by_relation["gain"].min()
    return [{"task": task.name} | row for row in table.round(3).reset_index().to_dict("records")]


def privacy_levels(task):
    sites, dim = task.sites(0), task.dim

    def counts(**options):
        return ph.embed(ph.merge([ph.share(s, kind="counts", **options) for s in sites]), dim=dim)

    results = {
        "nothing (one site alone)": ph.embed(sites[0], dim=dim),
        "exact counts": counts(min_cell=1),
        "embeddings, --min-cell 11": ph.merge([ph.share(s, dim=dim) for s in sites]),
        "embeddings, --min-cell 21": ph.merge([ph.share(s, dim=dim, min_cell=21) for s in sites]),
        "counts, --min-cell 11": counts(),
    }
    for epsilon in (8, 3, 1):
        shares = [ph.share(s, epsilon=epsilon, vocabulary=task.vocabulary()) for s in sites]
        results[f"--epsilon {epsilon}"] = ph.merge(shares)
    return [{"each site shares": name} | scored(task, e) for name, e in results.items()]


def scored(task, embedding):
    sizes = {"features": len(embedding.features), "pairs covered": task.covered(embedding)}
    return sizes | task.auc(embedding).to_dict()


def private_site(task):
    """Both are timed as commands, reading included."""
    events, labels = (task.folder / f"{name}.csv.gz" for name in ("events", "labels"))
    with tempfile.TemporaryDirectory() as scratch:
        codes, shared, run = (Path(scratch) / name for name in ("codes.csv", "share", "run"))
        task.vocabulary().to_csv(codes, index=False)
        privacy = "--epsilon", 8, "--delta", 1e-6, "--vocabulary", codes
        times = {
            "share, s": timed_command(
                "share", events, *privacy, "--dim", task.dim, "--out", shared
            )[0],
            "run, s": timed_command("run", events, "--labels", labels, "--out", run)[0],
        }
        return {"task": task.name} | scored(task, ph.merge(shared)) | times


def main(arguments=()):
    argparse.ArgumentParser(description=__doc__).parse_args(arguments)
    if not SHARED_DATA.is_dir():
        print("\nPooling is left out: it needs the real data in ../shared/data.")
        return
    tasks = [Task(name) for name in DIMS]
    for missing, title in (
        (False, "Three sites"),
        (True, "Each site missing a fifth of the codes"),
    ):
        rows = [row for task in tasks for row in default_merges(task, missing)]
        print_table(f"{title}, mean of {SPLITS} splits", rows)
    for task in tasks:
        print_table(f"Levels of privacy, three sites of {task.name}", privacy_levels(task))
    print_table("One site with all patients, epsilon 8, delta 1e-6", [private_site(tasks[0])])


if __name__ == "__main__":
    main(None)
