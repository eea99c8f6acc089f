"""How well found phenotypes recover planted ones."""

import numpy as np
import pandas as pd

from phenoloom.data.features import KEY

RECOGNISABLE = 0.9  # The cosine from which a planted phenotype counts as recovered.


def match_phenotypes(found: pd.DataFrame, planted: pd.DataFrame) -> pd.DataFrame:
    """The one-to-one match of found to planted phenotypes with the greatest total cosine.

    Both tables have phenotype, modality, code and weight. The result has a row for each planted
    phenotype: `planted`, `phenotype` (its match; missing if too few were found), `cosine_MODALITY`
    for each planted modality, and `cosine`, the lowest of these.
    """
    from scipy.optimize import linear_sum_assignment

    titles, candidates = planted["phenotype"].unique(), found["phenotype"].unique()
    modalities = planted["modality"].unique()
    cosines = np.zeros((len(modalities), len(titles), len(candidates)))
    shared = _unit_weights(planted).merge(_unit_weights(found), on=KEY, suffixes=("", "_found"))
    cells = (
        pd.Index(modalities).get_indexer(shared["modality"]),
        pd.Index(titles).get_indexer(shared["phenotype"]),
        pd.Index(candidates).get_indexer(shared["phenotype_found"]),
    )
    np.add.at(cosines, cells, (shared["weight"] * shared["weight_found"]).to_numpy())
    rows, columns = linear_sum_assignment(cosines.min(axis=0), maximize=True)

    matched = np.zeros((len(modalities), len(titles)))
    matched[:, rows] = cosines[:, rows, columns]
    return pd.DataFrame(
        {
            "planted": titles,
            "phenotype": pd.Series(candidates[columns], index=rows).convert_dtypes(),
            "cosine": matched.min(axis=0),
            **{f"cosine_{name}": row for name, row in zip(modalities, matched, strict=True)},
        },
        index=range(len(titles)),
    )


def _unit_weights(table: pd.DataFrame) -> pd.DataFrame:
    table = table.loc[table["weight"] != 0, ["phenotype", *KEY, "weight"]]
    squares = (table["weight"] ** 2).groupby([table["phenotype"], table["modality"]])
    return table.assign(weight=table["weight"] / np.sqrt(squares.transform("sum")))
