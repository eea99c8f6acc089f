"""Negation F1 and throughput of `notes`, beside medspaCy and negspacy with the same dictionary."""

import argparse
import json
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import phenoloom as ph
from benchmarks.harness import SHARED_DATA, best_time, print_table, timed_command
from benchmarks.vaers import narratives

PEER_NOTES = 2000  # The peers get only the first of the notes.


def labelled_sentences():
    """The NegEx test kit's rows whose phrase stands in their sentence, and the number of all."""
    columns = ["number", "phrase", "sentence", "label"]
    rows = pd.read_csv(SHARED_DATA / "negex" / "sentences.tsv", sep="\t", names=columns)
    found = []
    for row in rows.itertuples():
        pattern = r"(?<!\w)" + r"\s+".join(map(re.escape, row.phrase.upper().split())) + r"(?!\w)"
        match = re.search(pattern, row.sentence) or re.search(pattern, row.sentence, re.I)
        if match:
            found.append((row.sentence, *match.span(), row.label == "Negated"))
    return found, len(rows)


def f1(negated, sentences):
    said, true = np.array(negated), np.array([label for *_, label in sentences])
    return 2 * (said & true).sum() / (said.sum() + true.sum())


def million_terms(texts):
    """Phrases of one to four of the notes' own words."""
    words = np.array(sorted(set(re.findall(r"[a-z]{4,}", " ".join(texts).lower()))))
    rng = np.random.default_rng(0)
    terms = [" ".join(rng.choice(words, rng.integers(1, 5))) for _ in range(1_300_000)]
    terms = pd.Series(terms).drop_duplicates().head(1_000_000)
    return pd.DataFrame({"term": terms, "code": [f"C{n // 3}" for n in range(len(terms))]})


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes-peers", metavar="PYTHON", help="has medspaCy and negspacy")
    python = parser.parse_args(arguments).notes_peers
    if not SHARED_DATA.is_dir():
        print("\nNotes are left out: they need the real data in ../shared/data.")
        return
    notes, (sentences, listed) = narratives(), labelled_sentences()
    dictionary = ph.read_dictionary(SHARED_DATA / "disease-ontology" / "term-names.tsv")
    negated = [ph.assertion(text[a:b], text) == "negated" for text, a, b, _ in sentences]
    megabytes = notes["text"].str.len() / 1e6
    rows = []
    for threads in (1, None):
        seconds, _ = best_time(
            lambda threads=threads: ph.extract_concepts(notes, dictionary, threads=threads)
        )
        name = "phenoloom, " + ("one thread" if threads else "all cores")
        speed = megabytes.sum() / seconds
        rows.append({"tool": name, "F1": f1(negated, sentences), "MB of text a second": speed})
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        job = {
            "terms": dictionary.terms.to_pylist(),
            "notes": notes["text"][:PEER_NOTES].tolist(),
            "sentences": [sentence[:3] for sentence in sentences],
        }
        (folder / "job.json").write_text(json.dumps(job))
        for peer in ("medspacy", "negspacy") if python else ():
            command = [
                python,
                "-I",
                Path(__file__).with_name("notes_peers.py"),
                peer,
                folder / "job.json",
            ]
            result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
            speed = megabytes[:PEER_NOTES].sum() / result["seconds"]
            score = f1(result["negated"], sentences)
            rows.append({"tool": f"{peer}, one thread", "F1": score, "MB of text a second": speed})
        print_table(f"Negation on {len(sentences):,} of {listed:,} sentences, and throughput", rows)
        if not python:
            print("\nmedspaCy and negspacy are left out: give their Python with --notes-peers.")

        notes.to_parquet(folder / "notes.parquet")
        million_terms(notes["text"]).to_parquet(folder / "terms.parquet")
        options = "--dictionary", folder / "terms.parquet", "--out", folder / "found.parquet"
        seconds, peak = timed_command("notes", folder / "notes.parquet", *options)
    title = f"The command, with a million synthetic terms and {len(notes):,} notes"
    print_table(title, [{"seconds": seconds, "peak MB": peak}])


if __name__ == "__main__":
    main(None)
