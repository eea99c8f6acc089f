"""Runs the benchmarks one after another. Each also runs alone: python -m benchmarks.NAME."""

import argparse
from importlib import import_module

# Each benchmark, and the options that it takes.
BENCHMARKS = {
    "counting": ["threads"],
    "factorization": ["threads", "splatt"],
    "embedding_quality": ["threads"],
    "claime_simulation": [],
    "phenotype_quality": [],
    "notes": ["notes-peers"],
    "vaers": [],
    "pooling": [],
    "commands": [],
    "reading": [],
    "scale": [],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=list(BENCHMARKS))
    parser.add_argument("--threads", help="for phenoloom and its peers; default: all cores")
    parser.add_argument("--splatt", help="a SPLATT binary: branch wip/ao-admm, single precision")
    parser.add_argument("--notes-peers", metavar="PYTHON", help="has medspaCy and negspacy")
    given = {name.replace("_", "-"): value for name, value in vars(parser.parse_args()).items()}
    for name in given["only"] or BENCHMARKS:
        arguments = [f"--{option}={given[option]}" for option in BENCHMARKS[name] if given[option]]
        import_module(f"benchmarks.{name}").main(arguments)


if __name__ == "__main__":
    main()
