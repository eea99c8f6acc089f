"""Kernel PCA on the rows of the co-occurrence matrix, with a Gaussian kernel."""

import numpy as np

from phenoloom.embeddings.association import Association, Expectation, Strip, reciprocal
from phenoloom.embeddings.cells import Cells
from phenoloom.runtime.memory import require_memory

_STRIP_ROWS = 256


def kernel_association(cells: Cells) -> Association:
    """The centred kernel exp(-||x - y||^2 / (2 s^2)) between rows of C scaled to length one.

    s^2 is the mean squared distance between two rows. Unscaled rows would differ mostly in how
    common their feature is.
    """
    size = cells.size
    require_memory(
        8 * size**2,
        f"--method kpca on {size:,} features",
        "It is a dense method: raise --min-patients or use --method auto.",
    )
    rows = cells.association("count", lambda a, b, count: count).stored_cells()
    rows *= reciprocal(np.sqrt(np.einsum("ij,ij->i", rows, rows)))[:, None]
    lengths = np.einsum("ij,ij->i", rows, rows)
    spread = max(2 * (lengths.mean() - np.square(rows.mean(axis=0)).sum()), 1e-6)

    def strip(start: int) -> Strip:
        stop = min(start + _STRIP_ROWS, size)
        distances = lengths[start:stop, None] + lengths[start:]
        distances -= 2 * rows[start:stop] @ rows[start:].T
        kernel = np.exp(distances / np.float32(-2 * spread))
        kernel[:, : stop - start] /= 2  # This square is on both sides of the diagonal.
        return Strip(start, stop, kernel)

    kernel = Association(size, cells.pool.map(strip, range(0, size, _STRIP_ROWS)))
    # Double centring takes off r 1' + 1 r' - mean(r), for the row means r: that is u 1' + 1 u'
    # with u = r - mean(r) / 2, or ((u + 1)(u + 1)' - (u - 1)(u - 1)') / 2.
    means = kernel.times(np.full((size, 1), 1 / size), cells.pool).astype(float)
    u, together = means - means.mean() / 2, np.zeros(size, int)
    return kernel.less(*(Expectation(together, u + s, np.array([[s / 2]])) for s in (1, -1)))
