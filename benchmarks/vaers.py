"""Table 1 of the CLAIME paper on real narratives: is a coded symptom close to the note concept of
the same name? The concepts are found in the VAERS reports' text, with the symptoms' names as the
dictionary."""

import argparse
import io
import time
import zipfile

import pandas as pd

import phenoloom as ph
from benchmarks.harness import SHARED_DATA, print_table
from phenoloom.evaluation.known_pairs import known_pair_auc

METHODS = ("claime", "cl", "concate", "kpca", "auto")
MIN_PATIENTS = 16  # The paper keeps features that occur more than 15 times.


def vaers_table(kind: str) -> pd.DataFrame:
    """DATA, SYMPTOMS or VAX, for all years."""
    frames = []
    for path in sorted((SHARED_DATA / "vaers-1999-2003").glob("*.zip")):
        with zipfile.ZipFile(path) as archive:
            stored = io.BytesIO(archive.read(f"{path.name[:4]}VAERS{kind}.csv"))
        frames.append(pd.read_csv(stored, dtype=str, encoding="latin-1", keep_default_na=False))
    return pd.concat(frames, ignore_index=True).rename(columns={"VAERS_ID": "patient_id"})


def narratives() -> pd.DataFrame:
    return vaers_table("DATA").rename(columns={"SYMPTOM_TEXT": "text"})[["patient_id", "text"]]


def coded_symptoms() -> pd.DataFrame:
    columns = [f"SYMPTOM{number}" for number in range(1, 6)]
    symptoms = vaers_table("SYMPTOMS").melt("patient_id", columns, value_name="code")
    return symptoms.query("code != ''")[["patient_id", "code"]].assign(modality="symptom")


def main(arguments=()):
    argparse.ArgumentParser(description=__doc__).parse_args(arguments)
    if not SHARED_DATA.is_dir():
        print("\nVAERS is left out: it needs the real data in ../shared/data.")
        return
    symptoms = coded_symptoms()
    vaccines = vaers_table("VAX").rename(columns={"VAX_TYPE": "code"})[["patient_id", "code"]]
    codes = ph.read(pd.concat([symptoms, vaccines.assign(modality="vaccine")]).drop_duplicates())
    names = symptoms["code"].unique()
    concepts = ph.extract_concepts(narratives(), pd.DataFrame({"term": names, "code": names}))
    counts = ph.count(concepts.events(codes), min_patients=MIN_PATIENTS)
    pairs = pd.DataFrame({"code_a": names, "code_b": names}).assign(
        relation="same name", modality_a="symptom", modality_b="note"
    )
    rows = []
    for method in METHODS:
        started = time.perf_counter()
        embedding = ph.embed(counts, method=method, min_patients=MIN_PATIENTS)
        seconds = time.perf_counter() - started
        score = known_pair_auc(embedding, pairs).iloc[0]
        rows.append(
            {
                "method": method,
                "dim": embedding.dim,
                "AUC": f"{score['auc']:.3f}",
                "95% interval": f"{score['low']:.3f} to {score['high']:.3f}",
                "pairs": int(score["covered"]),
                "seconds": seconds,
            }
        )
    print_table("VAERS 1999-2003: coded symptom against the note concept of its name", rows)


if __name__ == "__main__":
    main(None)
