"""Sides: the groups of modalities that a cross-modal method contrasts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from phenoloom.runtime.errors import InputError

# Each side is a list of modalities, or their names joined by commas.
Sides = str | Sequence[str | Sequence[str]]


def resolve_sides(sides: Sides | None, modalities: list[str]) -> list[list[str]]:
    """By default each modality is a side. Otherwise those not named form one more side."""
    if not sides:
        return [[modality] for modality in modalities]
    named = [
        [name.strip() for name in (side.split(",") if isinstance(side, str) else side)]
        for side in ([sides] if isinstance(sides, str) else sides)
    ]
    listed = [name for side in named for name in side]
    for name in listed:
        if name not in modalities:
            raise InputError(
                f"--sides names {name!r}. The modalities with features to embed are "
                f"{', '.join(modalities)}."
            )
        if listed.count(name) > 1:
            raise InputError(f"--sides names {name!r} twice. Put each modality on one side.")
    rest = [modality for modality in modalities if modality not in listed]
    resolved = [side for side in [*named, rest] if side]
    if len(resolved) < 2:
        raise InputError(
            "--sides puts every modality on one side. Name the modalities of one side, as in "
            "--sides note, and the others form the second."
        )
    return resolved


def side_numbers(sides: list[list[str]], features: pd.DataFrame) -> np.ndarray:
    """Each feature's position in `sides`."""
    number = {modality: index for index, side in enumerate(sides) for modality in side}
    return features["modality"].map(number).to_numpy(int)
