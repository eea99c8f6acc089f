"""Fills the upper triangle of C from a window index, piece by piece on the thread pool."""

import numpy as np

from phenoloom.cooccurrence.row_kernel import count_rows
from phenoloom.cooccurrence.summing import cell_bytes, require_cells
from phenoloom.cooccurrence.windows_index import WindowIndex
from phenoloom.runtime.memory import memory_limit
from phenoloom.runtime.threads import Pool, balanced_chunks

_PIECE_CELLS = 2**19
_SAMPLED_ROWS = 300

Cells = tuple[list[np.ndarray], np.ndarray]


def count_cells(
    index: WindowIndex, keep: np.ndarray, layers: int, pool: Pool, memory: str | int | None
) -> Cells:
    """The cells' columns and `layers` values; and each kept row's cells and weighted tokens."""
    rows = np.flatnonzero(keep)
    number = np.where(keep, np.cumsum(keep) - 1, -1).astype(np.int32)
    most_cells = np.minimum(index.work, len(rows) - number)

    def count(some: np.ndarray) -> Cells:
        room = most_cells[some].sum() + 1  # The kernel writes a cell before it knows to keep it.
        columns, values = np.empty(room, np.int32), np.empty((layers, room), np.int64)
        summary = np.empty((len(some), 2), np.int64)
        tables = index.starts, index.occurrences, index.entries, index.weights, index.modality
        filled = count_rows(some, *tables, number, index.work, columns, values, summary)
        return [columns[:filled], *values[:, :filled]], summary

    bound = np.concatenate([[0], np.cumsum(most_cells[rows])])
    room = min(bound[-1], memory_limit(memory) // (2 * cell_bytes(layers)))
    if room < bound[-1]:
        # The bound is loose: learn from rows drawn in proportion to it how much of it is filled.
        marks = np.linspace(0, bound[-1], _SAMPLED_ROWS, endpoint=False)
        drawn, times = np.unique(np.searchsorted(bound, marks, "right") - 1, return_counts=True)
        shares = count(rows[drawn])[1][:, 0] / most_cells[rows[drawn]]
        expected = bound[-1] * np.average(shares, weights=times)
        require_cells(expected, layers, memory)
        room = int(1.1 * expected)

    # Pages that are never written cost nothing, so the cells are held once and never moved.
    cells = [np.empty(room, np.int32)] + [np.empty(room, np.int64) for _ in range(layers)]
    effort = bound + np.concatenate([[0], np.cumsum(index.work[rows])])
    spans = balanced_chunks(effort, 16 * pool.size)
    spans += balanced_chunks(bound, bound[-1] // _PIECE_CELLS + 1)
    cuts = sorted({start for start, _ in spans} - {0})
    filled, summaries = 0, []
    for piece, summary in pool.stream(count, np.split(rows, cuts)):
        end = filled + len(piece[0])
        for whole, part in zip(cells, piece, strict=True):
            if end > len(whole):
                require_cells(end, layers, memory)
                whole.resize(end + end // 8, refcheck=False)
            whole[filled:end] = part
        filled = end
        summaries.append(summary)
    for whole in cells:
        whole.resize(filled, refcheck=False)
    return cells, np.concatenate(summaries)
