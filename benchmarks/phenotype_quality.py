"""The default phenotypes on real patients, beside plain CP and logistic regression on all codes.

Every figure is held out, on each task's own five folds.
"""

import argparse
import time

import pandas as pd

import phenoloom as ph
from benchmarks.harness import SHARED_DATA, isolated, print_table
from phenoloom.evaluation.recovery import RECOGNISABLE, match_phenotypes
from phenoloom.simulation.icu import simulate_icu

# The task, its rank and --min-patients, and what differs from the task as it is.
CASES = {
    "nhds": ("nhds", 50, 50, {}),
    "nhanes": ("nhanes", 30, 16, {}),
    "eicu": ("eicu", 20, 16, {}),
    "eicu, treatments as drugs": ("eicu", 20, 16, {"merge": {"treatment": "drug"}}),
    "eicu with APACHE IVa": ("eicu", 20, 16, {"covariates": ["apache_iva"]}),
}
RECOVERY_SEEDS = 20


def held_out(case: str, defaults: bool) -> dict:
    task, rank, min_patients, changes = CASES[case]
    folder = SHARED_DATA / "tasks" / task
    events = ph.read(folder / "events.csv.gz")
    if "merge" in changes:
        events = ph.read(events.to_pandas().replace({"modality": changes["merge"]}))
    started = time.perf_counter()
    result = ph.evaluate(
        events,
        folder / "labels.csv.gz",
        covariates=changes.get("covariates", ()),
        **({} if defaults else {"rank": rank, "min_patients": min_patients}),
    )
    seconds = time.perf_counter() - started
    rivals = set(result.metrics["model"]) - {"phenotypes"}
    variance = result.value("explained_variance", "plain CP")
    return {
        "task": case,
        "AUROC": result.table()["phenotypes"]["auroc"],
        **{name: result.value("auroc", name) for name in sorted(rivals)},
        "calibration slope": result.value("calibration_slope"),
        "overlap / CP's": result.value("overlap") / result.value("overlap", "plain CP"),
        "variance / CP's": result.value("explained_variance") / variance,
        "without background": result.value("explained_without_background") / variance,
        "seconds": seconds,
    }


def recovery(seeds: int) -> dict:
    ranks, cosines = [], []
    for seed in range(seeds):
        icu = simulate_icu(seed=seed)
        model = ph.Phenotyper(resamples=0, seed=seed).fit(icu.events, icu.labels)
        ranks.append(model.rank)
        cosines.append(match_phenotypes(model.phenotypes, icu.planted)["cosine"])
    table = pd.DataFrame(cosines)
    return {
        "cohorts": seeds,
        "chosen rank": f"{min(ranks)} to {max(ranks)}",
        "fewest recovered, of 10": int((table >= RECOGNISABLE).sum(axis=1).min()),
        "lowest cosine": table.min(axis=None),
        "median cosine": table.median(axis=None),
    }


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--defaults", action="store_true", help="choose rank and --min-patients")
    parser.add_argument("--case", action="append", choices=list(CASES), help="only these")
    options = parser.parse_args(arguments)
    if SHARED_DATA.is_dir():
        rows = []
        for case in options.case or CASES:
            row, memory = isolated(held_out, case, options.defaults)
            rows.append(row | {"peak MB": memory})
        print_table("Held-out quality of the default phenotypes", rows)
    else:
        print(f"The real tasks are left out: {SHARED_DATA} is missing.")
    if not options.case:
        print_table("Planted phenotypes of the synthetic ICU cohort", [recovery(RECOVERY_SEEDS)])


if __name__ == "__main__":
    main(None)
