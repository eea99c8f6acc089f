"""Known-pair AUC of each embedding method on real patients, and speed, beside gensim's skip-gram.

Both sides are timed from the file to the vectors.
"""

import argparse
import tempfile

import numpy as np
import pandas as pd

import phenoloom as ph
from benchmarks.harness import SHARED_DATA, best_time, isolated, print_table, timed_command
from phenoloom.evaluation.known_pairs import known_pair_auc
from phenoloom.runtime.threads import thread_count

DIMS = {"nhds": 100, "nhanes": 50}
MIN_PATIENTS = 16
METHODS = ("auto", "claime", "claime-weighted", "cl", "concate", "kpca", "sppmi")


def with_phenoloom(path, dim, threads, method):
    options = {"method": method, "dim": dim, "min_patients": MIN_PATIENTS, "threads": threads}
    return best_time(lambda: ph.embed(path, **options))


def with_gensim(path, dim, threads):
    """A patient's codes, shuffled, are one sentence."""
    from gensim.models import Word2Vec

    def fit():
        rows = pd.read_csv(path, dtype=str, keep_default_na=False).drop_duplicates()
        rows = rows.sample(frac=1, random_state=0)
        words = (rows["modality"] + "\t" + rows["code"]).astype(object)
        sentences = words.groupby(rows["patient_id"]).agg(list).tolist()
        options = {"sg": 1, "window": 30, "epochs": 10, "min_count": MIN_PATIENTS}
        return Word2Vec(sentences, vector_size=dim, workers=threads, **options).wv

    seconds, vectors = best_time(fit, 1)
    keys = sorted(vectors.index_to_key, key=lambda key: key.split("\t"))
    features = pd.DataFrame([key.split("\t") for key in keys], columns=["modality", "code"])
    return seconds, ph.Embedding(features.assign(name=None), np.array(vectors[keys]))


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=thread_count(None))
    threads = parser.parse_args(arguments).threads
    if not SHARED_DATA.is_dir():
        print("\nEmbedding quality is left out: it needs the real data in ../shared/data.")
        return
    for task, dim in DIMS.items():
        path = SHARED_DATA / "tasks" / task / "events.csv.gz"
        pairs = ph.read_known_pairs(path.with_name("known_pairs.csv.gz"))
        runs = {name: isolated(with_phenoloom, path, dim, threads, name) for name in METHODS}
        runs["gensim skip-gram"] = (peer, _), _ = isolated(with_gensim, path, dim, threads)
        rows = [
            {"method": name}
            | known_pair_auc(embedding, pairs)
            .set_index("relation")["auc"]
            .map("{:.3f}".format)
            .to_dict()
            | {"seconds": seconds, "peak MB": peak, "gensim / this": peer / seconds}
            for name, ((seconds, embedding), peak) in runs.items()
        ]
        with tempfile.TemporaryDirectory() as scratch:
            options = "--dim", dim, "--min-patients", MIN_PATIENTS, "--threads", threads
            seconds, peak = min(
                timed_command("embed", path, *options, "--out", scratch) for _ in range(3)
            )
        timing = {"seconds": seconds, "peak MB": peak, "gensim / this": peer / seconds}
        rows.append({"method": "auto, as a command"} | timing)
        print_table(f"Known-pair AUC on {task}, dim {dim}, {threads} threads", rows)


if __name__ == "__main__":
    main(None)
