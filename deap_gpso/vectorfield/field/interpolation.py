"""Trilinear interpolation of a vector, in SIMD instructions that numba would not find itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INDEX = ir.IntType(32)


def _trilinear(
    _: Any, values: Any, corner: Any, row: Any, frame: Any, right: Any, up: Any, later: Any
) -> Any:
    """Mix the eight (u, v) pairs around a point, in compiled code.

    `values[corner : corner + 4]` holds the lower left and lower right pairs. The upper ones lie
    `row` further on, and those of the next frame `frame` further. The rest are the three weights.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: list[Any]) -> Any:
        array, corner, row, frame, right, up, later = arguments
        data = context.make_array(signature.args[0])(context, builder, array).data

        def load(index: Any) -> Any:
            pointer = builder.gep(data, [index])
            vector = ir.VectorType(ir.DoubleType(), 4)
            return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=8)

        def pick(vector: Any, places: list[int]) -> Any:
            mask = ir.Constant(ir.VectorType(_INDEX, len(places)), places)
            return builder.shuffle_vector(vector, vector, mask)

        def mix(a: Any, b: Any, weight: Any) -> Any:
            weights = pick(builder.insert_element(a, weight, _INDEX(0)), [0] * a.type.count)
            kind, name = ir.FunctionType(a.type, [a.type] * 3), f"llvm.fma.v{a.type.count}f64"
            fused = cgutils.get_or_insert_function(builder.module, kind, name)
            return builder.call(fused, [weights, builder.fsub(b, a), a])

        def upwards(index: Any) -> Any:
            return mix(load(index), load(builder.add(index, row)), up)

        sides = mix(upwards(corner), upwards(builder.add(corner, frame)), later)
        pair = mix(pick(sides, [0, 1]), pick(sides, [2, 3]), right)
        parts = [builder.extract_element(pair, _INDEX(axis)) for axis in range(2)]
        return context.make_tuple(builder, signature.return_type, parts)

    pair = types.UniTuple(types.float64, 2)
    return pair(values, *[types.int64] * 3, *[types.float64] * 3), generate


trilinear: Any = intrinsic(_trilinear)
