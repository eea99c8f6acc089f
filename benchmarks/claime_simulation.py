"""The CLAIME paper's error, Err, on synthetic records from its own model and from a skewed one."""

import argparse

from benchmarks.harness import print_table
from phenoloom.evaluation.claime_study import Scenario, simulation_errors

METHODS = ("claime", "claime-gd", "claime-softmax", "claime-weighted", "cl", "cl-gd", "concate")
SCENARIOS = {
    "Case 1, n = 20,000": Scenario("case1"),
    "Case 1, n = 60,000": Scenario("case1", 60_000),
    "Case 2, n = 20,000": Scenario("case2"),
    "Case 2, n = 60,000": Scenario("case2", 60_000),
    "skewed, n = 20,000": Scenario("skewed", features=800),
}


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=5)
    repetitions = parser.parse_args(arguments).repetitions
    rows = []
    for name, scenario in SCENARIOS.items():
        errors = simulation_errors([scenario], (*METHODS, "auto"), repetitions)
        means = errors.groupby("method", sort=False)["error"].mean()
        rows.append({"setting": name, **means.map("{:.2f}".format)})
    print_table(f"Err, mean of {repetitions} seeds", rows)


if __name__ == "__main__":
    main(None)
