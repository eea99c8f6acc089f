"""Which roll-up each modality gets: the one asked for, a saved result's, or the default."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from phenoloom.runtime.errors import InputError
from phenoloom.vocabulary.code_maps import BUILT_IN, Code, CodeMap, Group
from phenoloom.vocabulary.map_files import NDC_MAP, read_map
from phenoloom.vocabulary.spelling import split
from phenoloom.vocabulary.systems import ICD_OF_KIND, icd_systems, kind_of

_WORDS = ("auto", "none", "ingredient", *BUILT_IN)
_NEED_A_FILE = {
    "phecode": "a PheCode map from the PheWAS Catalog",
    "ccsr": "AHRQ's DXCCSR or PRCCSR file",
    "ndc": "product.txt of the FDA's NDC Directory",
}


@dataclass(frozen=True)
class RollupRequest:
    # Pairs of a modality (None for every one that fits) and a map or one of the words.
    asked: tuple[tuple[str | None, CodeMap | str], ...] = ()
    # The roll-ups that a saved result records. They replace every other choice.
    trained_with: tuple[str, ...] | None = None
    names: pd.DataFrame | None = None
    use_defaults: bool = True

    @property
    def maps(self) -> dict[str, CodeMap]:
        return {it.name: it for _, it in self.asked if isinstance(it, CodeMap)}

    @property
    def drug_codes(self) -> str:
        """Which of a source's drug codes the roll-ups work on best."""
        return "ndc" if any(name.startswith(f"{NDC_MAP}@") for name in self.maps) else "name"


def parse_rollups(rollup: Any) -> tuple[tuple[str | None, CodeMap | str], ...]:
    """Read `[MODALITY=]MAP`, or a list or dict of those. MAP is a word, a file or a frame."""
    if rollup is None:
        return ()
    if isinstance(rollup, list | tuple):
        return tuple(pair for item in rollup for pair in parse_rollups(item))
    if isinstance(rollup, Mapping):
        pairs = [(name.strip().lower(), parse_rollups(item)) for name, item in rollup.items()]
        return tuple((name, it) for name, parsed in pairs for _, it in parsed)
    if isinstance(rollup, str) and rollup.lower() in _WORDS:
        return ((None, rollup.lower()),)
    if isinstance(rollup, str | os.PathLike) and not Path(rollup).expanduser().exists():
        modality, equals, rest = str(rollup).partition("=")
        if equals:
            return parse_rollups({modality: rest})
        if needed := _NEED_A_FILE.get(modality.lower()):
            raise InputError(f"--rollup {rollup} needs its map. Give the path of {needed}.")
        raise InputError(f"--rollup {rollup} is neither a file nor one of {', '.join(_WORDS)}.")
    return ((None, read_map(rollup)),)


def choose_maps(
    features: pd.DataFrame,
    request: RollupRequest,
    applied: Sequence[str],
    at_hand: Mapping[str, CodeMap],
) -> dict[str, list[CodeMap]]:
    """The maps for each modality, in the order in which they are asked.

    `applied` has the roll-ups that the codes have been through, and `at_hand` the source's maps.
    """
    done = _by_modality(applied)
    by_modality = {str(modality): rows for modality, rows in features.groupby("modality")}
    available = {**BUILT_IN, **at_hand, **request.maps}
    if request.trained_with is not None:
        return _as_recorded(_by_modality(request.trained_with), done, by_modality, available)
    chosen: dict[str, list[CodeMap]] = {}
    for modality, item in request.asked:
        if modality is not None and modality not in by_modality:
            raise InputError(
                f"--rollup names the modality {modality}, but the source has "
                f"{', '.join(by_modality)}."
            )
        if item not in ("auto", "none"):
            code_map = item if isinstance(item, CodeMap) else _named(item, available)
            for name in [modality] if modality else _fitting(code_map, by_modality, done):
                chosen.setdefault(name, []).append(code_map)
    for modality in chosen.keys() & done.keys():
        if {it.name for it in chosen.pop(modality)} - set(done[modality].split("+")):
            raise _rolled_up_already(modality, done[modality])
    raw = {modality for modality, item in request.asked if item == "none"}
    asks_auto = any(item == "auto" for _, item in request.asked)
    if None not in raw and (request.use_defaults or asks_auto):
        for modality in by_modality.keys() - chosen.keys() - done.keys() - raw:
            if maps := _defaults(by_modality[modality], at_hand):
                chosen[modality] = maps
    return {
        modality: sorted({it.name: it for it in maps}.values(), key=_precedence)
        for modality, maps in sorted(chosen.items())
    }


def look_up(features: pd.DataFrame, maps: Sequence[CodeMap]) -> list[Sequence[Group]]:
    """The groups of each code of one modality, from the first map that knows it."""
    modality, texts = features["modality"].iloc[0], features["code"].tolist()
    kind = kind_of(modality) or next((it.kinds[0] for it in maps if it.kinds), None)
    systems = {}
    if kind in ICD_OF_KIND:
        try:
            systems = icd_systems(texts, kind, modality)
        except InputError:
            if any(it.kinds for it in maps):  # A plain map matches codes as they are typed.
                raise
    found = []
    for text, name in zip(texts, features["name"].fillna("").tolist(), strict=True):
        system, rest = split(text)
        code = Code(modality, text, system or systems.get(text), rest, name)
        found.append(next(filter(None, (it.groups(code) for it in maps)), ()))
    return found


def mixes_icd_versions(codes: pd.Series, kind: str) -> bool:
    return all(codes.str.startswith(f"{system}/").any() for system in ICD_OF_KIND[kind])


def _precedence(code_map: CodeMap) -> tuple[bool, bool, str]:
    return code_map.is_coarse, code_map.name in BUILT_IN, code_map.name


def _by_modality(rollups: Sequence[str]) -> dict[str, str]:
    return {modality: name for modality, _, name in (it.rpartition(":") for it in rollups)}


def _defaults(features: pd.DataFrame, at_hand: Mapping[str, CodeMap]) -> list[CodeMap]:
    maps = [it for it in at_hand.values() if not it.kinds and any(look_up(features, [it]))]
    if mixes_icd_versions(features["code"], "diagnosis"):
        maps.append(BUILT_IN["ccs"])
    return maps


def _named(name: str, available: Mapping[str, CodeMap]) -> CodeMap:
    if name not in available:
        raise InputError(
            f"--rollup {name} needs an OMOP source with concept and concept_ancestor tables. "
            f"For other sources, give the path of {_NEED_A_FILE['ndc']}."
        )
    return available[name]


def _fitting(
    code_map: CodeMap, by_modality: dict[str, pd.DataFrame], done: dict[str, str]
) -> list[str]:
    def fits(modality: str, features: pd.DataFrame) -> bool:
        if code_map.name in done.get(modality, "").split("+"):
            return True
        if code_map.kinds and kind_of(modality) not in code_map.kinds:
            prefixes = tuple(
                f"{it}/" for kind in code_map.kinds for it in ICD_OF_KIND.get(kind, ["NDC"])
            )
            features = features[features["code"].str.startswith(prefixes)]
        elif code_map.kinds and modality in done:
            return True
        return len(features) > 0 and any(look_up(features, [code_map]))

    fitting = [modality for modality, features in by_modality.items() if fits(modality, features)]
    if not fitting:
        examples = ", ".join(f"{it} {rows['code'].iloc[0]}" for it, rows in by_modality.items())
        raise InputError(
            f"The roll-up {code_map.name} knows none of the source's codes (such as {examples}). "
            "Check the map, or say which modality it is for: --rollup MODALITY=MAP."
        )
    return fitting


def _as_recorded(
    recorded: dict[str, str],
    done: dict[str, str],
    by_modality: dict[str, pd.DataFrame],
    available: Mapping[str, CodeMap],
) -> dict[str, list[CodeMap]]:
    chosen = {}
    for modality in by_modality:
        if modality in done and done[modality] != recorded.get(modality):
            raise _rolled_up_already(modality, done[modality])
        if modality in done or modality not in recorded:
            continue
        names = recorded[modality].split("+")
        for name in (name for name in names if name not in available):
            if "@" in name:
                raise InputError(
                    f"The saved result's {modality} codes were rolled up with a file ({name}). "
                    "Give the same file with --rollup."
                )
            warnings.warn(
                f"The saved result's {modality} codes were rolled up with its source's own "
                f"'{name}' map, which is not at hand. Only codes at that level will match.",
                stacklevel=2,
            )
        if maps := [available[name] for name in names if name in available]:
            chosen[modality] = maps
    return chosen


def _rolled_up_already(modality: str, name: str) -> InputError:
    return InputError(
        f"The {modality} codes have been rolled up with {name}, and are needed otherwise. "
        "Start from the source, or read or convert it with --rollup none."
    )
