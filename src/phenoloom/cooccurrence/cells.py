"""Fills the upper triangle of C from a window index, piece by piece on the thread pool."""

import numpy as np

from phenoloom.cooccurrence.row_kernel import count_rows
from phenoloom.cooccurrence.summing import cell_bytes, require_cells
from phenoloom.cooccurrence.windows_index import WindowIndex
from phenoloom.runtime.memory import memory_limit
from phenoloom.runtime.threads import Pool, balanced_chunks

_PIECE_CELLS = 2**22
_SAMPLED_ROWS = 300

Cells = tuple[np.ndarray, np.ndarray, np.ndarray]


def count_cells(
    index: WindowIndex, keep: np.ndarray, layers: int, pool: Pool, memory: str | int | None
) -> Cells:
    """Columns (cells,), values (layers, cells), and each kept row's cells and weighted tokens."""
    rows = np.flatnonzero(keep)
    number = np.where(keep, np.cumsum(keep) - 1, -1).astype(np.int32)
    most_cells = np.minimum(index.work, len(rows) - number)

    def count(some: np.ndarray) -> Cells:
        room = most_cells[some].sum() + 1  # The kernel writes a cell before it knows to keep it.
        columns, values = np.empty(room, np.int32), np.empty((layers, room), np.int64)
        summary = np.empty((len(some), 2), np.int64)
        tables = index.starts, index.occurrences, index.entries, index.weights, index.modality
        filled = count_rows(some, *tables, number, index.work, columns, values, summary)
        return columns[:filled], values[:, :filled], summary

    bound = np.concatenate([[0], np.cumsum(most_cells[rows])])
    if bound[-1] * cell_bytes(layers) > memory_limit(memory):
        # The bound is loose: learn from rows drawn in proportion to it how much of it is filled.
        marks = np.linspace(0, bound[-1], _SAMPLED_ROWS, endpoint=False)
        drawn, times = np.unique(np.searchsorted(bound, marks, "right") - 1, return_counts=True)
        filled = count(rows[drawn])[2][:, 0] / most_cells[rows[drawn]]
        require_cells(bound[-1] * np.average(filled, weights=times), layers, memory)

    effort = bound + np.concatenate([[0], np.cumsum(index.work[rows])])
    spans = balanced_chunks(effort, 8 * pool.size) + balanced_chunks(
        bound, bound[-1] // _PIECE_CELLS + 1
    )
    cuts = sorted({start for start, _ in spans} - {0})
    return _join(pool.map(count, np.split(rows, cuts)), pool)


def _join(pieces: list[Cells], pool: Pool) -> Cells:
    """Concatenate, freeing each piece once it is copied, so that the cells are never held twice."""
    ends = np.cumsum([0] + [len(piece[0]) for piece in pieces])
    columns = np.empty(ends[-1], np.int32)
    values = np.empty((len(pieces[0][1]), ends[-1]), np.int64)
    waiting = dict(enumerate(pieces))
    pieces.clear()

    def move(k: int) -> np.ndarray:
        place = slice(ends[k], ends[k + 1])
        columns[place], values[:, place], summary = waiting.pop(k)
        return summary

    return columns, values, np.concatenate(pool.map(move, list(waiting)))
