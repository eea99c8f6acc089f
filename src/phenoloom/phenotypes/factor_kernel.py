"""The two hot loops of a sweep: the tensor times the factors, and the non-negative row update.

Both hold a whole row of floats in vector registers across their innermost loop, which a compiler
cannot do for an array of unknown length. `Lanes` is such a row, and LLVM maps it onto whatever
vector width the processor has. Its operations stay in this file for the sake of Numba's cache.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from phenoloom.runtime.jit import kernel

_TILE = 64
_TILE_LANES = (0,) * (_TILE // 16)


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.vector = ir.VectorType(ir.FloatType(), width)
        super().__init__(f"Lanes({width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


@intrinsic
def _fill(_: Any, sixteens: Any, value: Any) -> Any:
    """`value` in 16 * len(sixteens) lanes. A tuple's length is known when compiling."""
    lanes = Lanes(16 * len(sixteens))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scalar = context.cast(builder, arguments[1], value, types.float32)
        first = builder.insert_element(lanes.vector(None), scalar, cgutils.int32_t(0))
        zeros = ir.VectorType(cgutils.int32_t, lanes.vector.count)(None)
        return builder.shuffle_vector(first, first, zeros)

    return lanes(sixteens, value), generate


def _address(context: Any, builder: Any, signature: Any, arguments: Any, lanes: Lanes) -> Any:
    """Where a row starts in a C-ordered float32 matrix that is exactly as wide as `lanes`."""
    matrix = context.make_array(signature.args[1])(context, builder, arguments[1])
    row = context.cast(builder, arguments[2], signature.args[2], types.intp)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, row, builder.extract_value(matrix.shape, 0), 0)
    first = builder.gep(matrix.data, [builder.mul(row, row.type(lanes.vector.count))])
    return builder.bitcast(first, lanes.vector.as_pointer())


@intrinsic
def _load(_: Any, sixteens: Any, matrix: Any, row: Any) -> Any:
    lanes = Lanes(16 * len(sixteens))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, lanes)
        return builder.load(address, align=4, typ=lanes.vector)

    return lanes(sixteens, matrix, row), generate


@intrinsic
def _store(_: Any, lanes: Any, matrix: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, lanes)
        builder.store(arguments[0], address, align=4)

    return types.void(lanes, matrix, row), generate


def _lane_by_lane(operation: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(_: Any, left: Any, right: Any) -> Any:
        return left(left, right), lambda _, builder, __, values: operation(builder, *values)

    return intrinsic(typed)


_add = _lane_by_lane(lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_times = _lane_by_lane(lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_divide = _lane_by_lane(lambda builder, a, b: builder.fdiv(a, b))
_larger = _lane_by_lane(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@kernel
def contract_groups(
    lanes: tuple[int, ...],
    offsets: np.ndarray,
    starts: np.ndarray,
    codes: np.ndarray,
    values: np.ndarray,
    code_modes: int,
    table: np.ndarray,
    patient_factor: np.ndarray,
    mode: int,
    first_code: int,
    out: np.ndarray,
) -> None:
    """MTTKRP of some patients' groups, at a cost of R for each entry.

    `table` stacks the code factors and is 16 * len(lanes) wide. For mode 0, `out` (patients, R)
    is filled. Otherwise it is the mode's part of `table`, from `first_code`, and is added to.
    """
    rank = patient_factor.shape[1]
    scratch = np.ones((1, table.shape[1]), np.float32)
    for patient in range(len(offsets) - 1):
        membership = _fill(lanes, 1)
        if mode:
            for r in range(rank):
                scratch[0, r] = patient_factor[patient, r]
            membership = _load(lanes, scratch, 0)
        total = _fill(lanes, 0)
        for group in range(offsets[patient], offsets[patient + 1]):
            product = membership
            for m in range(code_modes):
                if m + 1 == mode:
                    continue
                part = np.uint64(group * code_modes + m)
                summed = _fill(lanes, 0)
                for e in range(np.uint64(starts[part]), np.uint64(starts[part + np.uint64(1)])):
                    row = _load(lanes, table, codes[e])
                    summed = _add(summed, _times(_fill(lanes, values[e]), row))
                product = _times(product, summed)
            total = _add(total, product)
            if mode:
                part = np.uint64(group * code_modes + mode - 1)
                for e in range(np.uint64(starts[part]), np.uint64(starts[part + np.uint64(1)])):
                    code = codes[e] - first_code
                    share = _times(_fill(lanes, values[e]), product)
                    _store(_add(_load(lanes, out, code), share), out, code)
        if not mode:
            _store(total, scratch, 0)
            for r in range(rank):
                out[patient, r] = scratch[0, r]


@kernel
def descend_rows(
    gram: np.ndarray,
    linear: np.ndarray,
    direction: np.ndarray,
    bend: np.ndarray,
    push: np.ndarray,
    start: np.ndarray,
    passes: int,
    out: np.ndarray,
) -> None:
    """Coordinate descent on x'Gx/2 - linear.x + bend t^2/2 - push t over x >= 0, row by row.

    t is direction.x; `bend` and `push` have one value a row, or are empty. A tile of rows is
    transposed, so that one coordinate of all its rows moves in a single vector step. No row's
    result depends on another row.
    """
    lanes = _TILE_LANES
    rows, rank = linear.shape
    even = rank + rank % 2
    others = np.zeros((rank, even), np.float32)
    for r in range(rank):
        for q in range(rank):
            others[r, q] = -gram[r, q] if q != r else 0
    # Rows: the coordinates, the linear terms, bend, push. A load across cache lines costs double.
    space = np.zeros((2 * even + 3) * _TILE, np.float32)
    skip = -np.int64(space.ctypes.data) % 64 // 4
    tile = space[skip : skip + (2 * even + 2) * _TILE].reshape(2 * even + 2, _TILE)
    zero = _fill(lanes, 0)
    for first in range(0, rows, _TILE):
        size = min(_TILE, rows - first)
        for i in range(size):
            row = np.uint64(first + i)
            for r in range(rank):
                tile[r, i] = start[row, r]
                tile[np.uint64(even + r), i] = linear[row, r]
            if len(bend):
                tile[2 * even, i], tile[2 * even + 1, i] = bend[row], push[row]
        bends, pushes = _load(lanes, tile, 2 * even), _load(lanes, tile, 2 * even + 1)
        along = zero
        if len(bend):
            for r in range(rank):
                along = _add(along, _times(_fill(lanes, direction[r]), _load(lanes, tile, r)))
        for _ in range(passes):
            for r in range(rank):
                # Two sums, so that neither waits for the other's additions.
                left, right = _load(lanes, tile, even + r), zero
                for half in range(even // 2):
                    q = 2 * half
                    left = _add(left, _times(_fill(lanes, others[r, q]), _load(lanes, tile, q)))
                    row_after = _load(lanes, tile, q + 1)
                    right = _add(right, _times(_fill(lanes, others[r, q + 1]), row_after))
                pull = _add(left, right)
                if gram[r, r] <= 0:
                    moved = zero
                elif len(bend):
                    toward, against = _fill(lanes, direction[r]), _fill(lanes, -direction[r])
                    along = _add(along, _times(against, _load(lanes, tile, r)))
                    lever = _times(bends, against)
                    curvature = _add(_fill(lanes, gram[r, r]), _times(lever, against))
                    pull = _add(_add(pull, _times(pushes, toward)), _times(lever, along))
                    moved = _larger(_divide(pull, curvature), zero)
                    along = _add(along, _times(toward, moved))
                else:
                    moved = _larger(_divide(pull, _fill(lanes, gram[r, r])), zero)
                _store(moved, tile, r)
        for i in range(size):
            for r in range(rank):
                out[np.uint64(first + i), r] = tile[r, i]
