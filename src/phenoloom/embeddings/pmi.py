"""Log ratios of observed to expected pairs, with all modalities concatenated."""

import numpy as np

from phenoloom.embeddings.association import Association, block_totals, reciprocal
from phenoloom.embeddings.cells import Cells


def pmi_association(
    cells: Cells, side: np.ndarray | None = None, *, positive: bool = False
) -> Association:
    """log(C(w, w') C(., .) / (C(w, .) C(w', .))), and 0 in an empty cell.

    Given `side`, each block loses the bias log(N_MM' R / (R_M R_M')) of Remark 3.2: N_MM' is its
    total, R_M its block row's and R the grand total. `positive` clips at zero, for SPPMI.
    """
    group = np.zeros(cells.size, int) if side is None else side
    margins = cells.margins("count", group)
    blocks = block_totals(group, margins)
    # With the bias gone, a feature's total is taken as a share of its side's.
    share = margins.sum(axis=1) * reciprocal(blocks.sum(axis=1))[group]

    def entries(a: np.ndarray, b: np.ndarray, count: np.ndarray) -> np.ndarray:
        ratio = count * reciprocal(share[a] * share[b] * blocks[group[a], group[b]])
        return np.log(ratio, out=np.zeros_like(ratio), where=ratio > (1 if positive else 0))

    return cells.association("count", entries)
