"""The Gauss-Newton kernel that aligns one glyph's feature map to another's.

A map is 16 x 16 cells of eight channels, stored with a zero margin of one cell. Numba does not
vectorise a loop of eight, so the eight channels are handled as one LLVM vector, `Lanes`.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from congeal.arrays import Array
from congeal.jit import inlined, kernel

# Sizes as in `warp_prior` and `orientation`, since Numba's cache watches only this file.
LANES = 8
GRID = 16
PITCH = GRID + 2
CELLS = GRID * GRID
MODES = 24
COEFFICIENTS = 2 * MODES

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FLAGS = ("reassoc", "contract", "nsz")


class Lanes(types.Type):
    """Eight float32 values in one register."""


_LANES = Lanes("congeal.Lanes")
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


@intrinsic
def _load(_: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer = builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())
        return builder.load(pointer, align=4)

    return _LANES(array, types.intp), generate


@intrinsic
def _spread(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))

    return _LANES(types.float32), generate


@intrinsic
def _total(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        reduce = cgutils.get_or_insert_function(
            builder.module, kind, "llvm.vector.reduce.fadd.v8f32"
        )
        return builder.call(reduce, [ir.FloatType()(0), arguments[0]], fastmath=_FLAGS)

    return types.float32(_LANES), generate


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=_FLAGS)

        return _LANES(_LANES, _LANES), generate

    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@inlined
def _slopes(target: Array, at: int) -> tuple[Any, Any]:
    """Central differences along x and y, for each cell of displacement."""
    half = _spread(0.5)
    dx = _load(target, at + LANES) - _load(target, at - LANES)
    dy = _load(target, at + PITCH * LANES) - _load(target, at - PITCH * LANES)
    return half * dx, half * dy


@inlined
def _position(cell: int) -> int:
    return ((cell // GRID + 1) * PITCH + cell % GRID + 1) * LANES


@kernel
def structure_tensors(maps: Array, tensors: Array) -> None:
    """For (n, 18 * 18 * 8) maps, fill (n, 3, 256) with the sums of dx dx, dx dy and dy dy."""
    for i in range(len(maps)):
        target = maps[i]
        for cell in range(CELLS):
            dx, dy = _slopes(target, _position(cell))
            tensors[i, 0, cell] = _total(dx * dx)
            tensors[i, 1, cell] = _total(dx * dy)
            tensors[i, 2, cell] = _total(dy * dy)


@kernel
def invert_hessians(blocks: Array, stiffness: Array, inverses: Array) -> None:
    """Assemble (n, 3, 24, 24) blocks, add the prior, and invert by Gauss-Jordan into (n, 48, 48).

    The matrices are positive definite, so no pivoting is needed.
    """
    pivot_row = np.empty(COEFFICIENTS, np.float32)
    for i in range(len(blocks)):
        matrix = inverses[i]
        for a in range(COEFFICIENTS):
            for half in range(2):
                block = blocks[i, a // MODES + half, a % MODES]
                for b in range(MODES):
                    matrix[a, half * MODES + b] = block[b] + stiffness[a, half * MODES + b]
        for k in range(COEFFICIENTS):
            scale = np.float32(1) / matrix[k, k]
            for b in range(COEFFICIENTS):
                pivot_row[b] = scale * matrix[k, b]
            pivot_row[k] = scale
            for a in range(COEFFICIENTS):
                factor = matrix[a, k]
                for b in range(COEFFICIENTS):
                    kept = np.float32(0) if b == k else matrix[a, b]
                    matrix[a, b] = kept - factor * pivot_row[b]
            for b in range(COEFFICIENTS):
                matrix[k, b] = pivot_row[b]


@kernel
def _place(modes: Array, warp: Array, field: Array, corners: Array) -> None:
    """Fill `field` (4, 256) with displacements and bilinear fractions, `corners` with offsets."""
    low, high = np.float32(0), np.float32(PITCH - 1.001)
    for cell in range(CELLS):
        field[0, cell] = field[1, cell] = 0
    for k in range(0, MODES, 8):
        for cell in range(CELLS):
            ux, uy = field[0, cell], field[1, cell]
            for j in range(8):
                ux += warp[k + j] * modes[k + j, cell]
                uy += warp[MODES + k + j] * modes[k + j, cell]
            field[0, cell], field[1, cell] = ux, uy
    for cell in range(CELLS):
        x = np.float32(np.int32(cell % GRID + 1)) + field[0, cell]
        y = np.float32(np.int32(cell // GRID + 1)) + field[1, cell]
        # Written so that NaN, which fails every comparison, also lands inside the map.
        x, y = min(x if x > low else low, high), min(y if y > low else low, high)
        column, row = np.int32(x), np.int32(y)
        field[2, cell], field[3, cell] = x - np.float32(column), y - np.float32(row)
        corners[cell] = (row * PITCH + column) * LANES


@inlined
def _sample(source: Array, at: int, across: float, down: float) -> Any:
    a, b = _load(source, at), _load(source, at + LANES)
    c, d = _load(source, at + PITCH * LANES), _load(source, at + (PITCH + 1) * LANES)
    top, bottom = a + _spread(across) * (b - a), c + _spread(across) * (d - c)
    return top + _spread(down) * (bottom - top)


@kernel
def _pull(source: Array, target: Array, field: Array, corners: Array, pull: Array) -> None:
    """Fill `pull` (2, 256) with each cell's share of the normal equations' right-hand side.

    The current displacement is included, so the solution is the new warp rather than a step.
    """
    for cell in range(CELLS):
        at = _position(cell)
        dx, dy = _slopes(target, at)
        gap = _load(target, at) - _sample(source, corners[cell], field[2, cell], field[3, cell])
        gap = gap + _spread(field[0, cell]) * dx + _spread(field[1, cell]) * dy
        pull[0, cell], pull[1, cell] = _total(gap * dx), _total(gap * dy)


@kernel
def _solve(modes: Array, pull: Array, inverse: Array, warp: Array) -> None:
    for b in range(COEFFICIENTS):
        warp[b] = 0
    for k in range(MODES):
        along_x = along_y = np.float32(0)
        for cell in range(CELLS):
            along_x += modes[k, cell] * pull[0, cell]
            along_y += modes[k, cell] * pull[1, cell]
        for b in range(COEFFICIENTS):
            warp[b] += along_x * inverse[k, b] + along_y * inverse[MODES + k, b]


@kernel
def _style_cost(source: Array, target: Array, field: Array, corners: Array, linear: bool) -> float:
    """2 - 2 cos between the target and the source, warped or moved along the target's tangents."""
    product = length = _spread(0)
    for cell in range(CELLS):
        at = _position(cell)
        if linear:
            dx, dy = _slopes(target, at)
            moved = _load(source, at) + _spread(field[0, cell]) * dx + _spread(field[1, cell]) * dy
        else:
            moved = _sample(source, corners[cell], field[2, cell], field[3, cell])
        product = product + moved * _load(target, at)
        length = length + moved * moved
    return max(2 - 2 * _total(product) / np.sqrt(_total(length) + 1e-20), 0)


@kernel
def align_pairs(
    sources: Array,
    targets: Array,
    inverses: Array,
    pairs: Array,
    modes: Array,
    schedule: Array,
    linear: bool,
    warps: Array,
    costs: Array,
) -> None:
    """For each (source, target) pair, find the warp under which the source looks like the target.

    `sources` and `targets` are (n, levels, 18 * 18 * 8); `inverses` belongs to the targets;
    `modes` is (24, 256), in cells. `schedule` gives each step's level; the last level is scored.
    `warps` holds each start on entry.
    """
    field, pull = np.empty((4, CELLS), np.float32), np.empty((2, CELLS), np.float32)
    corners = np.empty(CELLS, np.int32)
    for i in range(len(pairs)):
        source, target, warp = sources[pairs[i, 0]], targets[pairs[i, 1]], warps[i]
        for level in schedule:
            _place(modes, warp, field, corners)
            _pull(source[level], target[level], field, corners, pull)
            _solve(modes, pull, inverses[pairs[i, 1], level], warp)
        _place(modes, warp, field, corners)
        costs[i] = _style_cost(source[-1], target[-1], field, corners, linear)
