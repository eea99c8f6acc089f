"""Synthetic records, in memory or as files."""

from typing import Any

from phenoloom.data.atomic import StrPath, check_folder_destination
from phenoloom.data.spreadsheet import write_csv
from phenoloom.data.storage import result_folder
from phenoloom.pipeline.converting import convert
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.progress import stage
from phenoloom.simulation.claime import SETTINGS, simulate_claime
from phenoloom.simulation.icu import simulate_icu

_OPTIONS = {
    "icu": {"patients"},
    "case1": {"patients", "features", "dim", "c"},
    "case2": {"patients", "features", "dim", "rho"},
    "corollary": {"patients", "features", "dim"},
    "skewed": {"patients", "features", "dim", "rho"},
}


def simulate(
    setting: str,
    *,
    out: StrPath | None = None,
    patients: int | None = None,
    features: int | None = None,
    dim: int | None = None,
    c: float | None = None,
    rho: float | None = None,
    seed: int = 0,
) -> Any:
    """Draw synthetic records, and write them to the folder `out` if it is given.

    "icu" gives `events`, `labels`, `names`, `known_pairs` and the `planted` phenotypes. "case1",
    "case2", "corollary" and "skewed" follow the CLAIME paper's model, and give `events`, the
    `truth` as an Embedding and the patients' latent `states`.
    """
    if setting not in _OPTIONS:
        raise InputError(f"The setting is {setting!r}. Give one of {', '.join(_OPTIONS)}.")
    options = {"patients": patients, "features": features, "dim": dim, "c": c, "rho": rho}
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if unused := sorted(given.keys() - _OPTIONS[setting]):
        raise InputError(f"The setting {setting} has no use for --{unused[0]}. Leave it out.")
    if out is not None:
        check_folder_destination(out, "simulation")
    with stage("Simulating"):
        drawn: Any = (
            simulate_claime(setting, seed=seed, **given)
            if setting in SETTINGS
            else simulate_icu(seed=seed, **given)
        )
    if out is not None:
        settings = {"setting": setting, **given, "seed": seed}
        with result_folder(out, "simulation", settings, synthetic=True) as folder:
            convert(drawn.events, folder / "events.parquet")
            if setting in SETTINGS:
                drawn.truth.save(folder / "truth")
                write_csv(drawn.states.reset_index(), folder / "states.csv")
            else:
                write_csv(drawn.labels.table, folder / "labels.csv")
                for name in ("names", "known_pairs", "planted"):
                    write_csv(getattr(drawn, name), folder / f"{name}.csv")
    return drawn
