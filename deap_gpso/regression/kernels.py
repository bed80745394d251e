"""Compiled passes of a program over the rows of a table: its outputs, and its derivatives.

A program is a tree in prefix order, one row `(opcode, operand)` a node. The operand is a
constant's value or a variable's column. Rows of data are taken a block at a time, and every node
runs as one vector loop from slots to a slot of scratch memory that stays in the cache.
"""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from deap_gpso.regression import operators as op

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

BLOCK_ROWS = 256

_kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
_inlined = njit(cache=True, error_model="numpy", fastmath={"contract"}, forceinline=True)
_summing_kernel = njit(cache=True, fastmath={"contract", "reassoc"})  # so that sums vectorise

# The C library takes one number a call. These series are right to a few units in the last place,
# and having no calls or branches, they vectorise. Each constant is split so that its leading
# parts times a whole number are exact.
_LN2 = (6.93147180369123816490e-01, 1.90821492927058770002e-10)
_HALF_PI = (1.57079632673412561417, 6.07710050630396597660e-11, 2.02226624879595063154e-21)
_LARGEST_ANGLE = 1e6
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(12, 0, -1))
_LOG_SERIES = tuple(2 / n for n in range(19, 0, -2))
_SIN_SERIES = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(19, 0, -2))


@_inlined
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Horner's rule for an even number of coefficients, as two chains that run side by side."""
    odd, even, square = coefficients[0], coefficients[1], x * x
    for index in range(2, len(coefficients), 2):
        odd, even = odd * square + coefficients[index], even * square + coefficients[index + 1]
    return odd * x + even


@_inlined
def _power_of_two(exponent: float) -> Any:
    # Adding 2**52 leaves a whole number in the lowest bits of a float.
    bits: Any = np.float64(exponent + (1023 + 2.0**52)).view(np.int64)
    return np.int64(bits << 52).view(np.float64)


@_inlined
def _exp(x: float) -> Any:
    bounded = min(x, 710.0) if x > -746.0 else -746.0
    twos = np.rint(bounded * (1 / math.log(2)))
    rest = bounded - twos * _LN2[0] - twos * _LN2[1]
    half = np.rint(twos / 2)  # the whole power may not fit in a float, though the result does
    result = (1 + rest * _polynomial(_EXP_SERIES, rest)) * _power_of_two(half)
    return result * _power_of_two(twos - half) if x == x else x


@_inlined
def _protected_log(x: float) -> Any:
    size = abs(x) if x != 0 else 1.0
    tiny = size < 1e-300
    bits: Any = np.float64(size * 2.0**64 if tiny else size).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    twos = np.int32(exponent) - (64.0 if tiny else 0.0)
    result = twos * _LN2[0] + (ratio * _polynomial(_LOG_SERIES, ratio * ratio) + twos * _LN2[1])
    return result if size < math.inf else size


@_kernel
def _sine(angles: Floats, a: int, results: Floats, out: int, rows: int, cosine: bool) -> None:
    largest_passed = False
    for row in range(rows):
        angle = angles[a, row]
        half_turns = np.rint(angle * (1 / math.pi) + 0.5 * cosine)
        quarters = 2 * half_turns - cosine
        rest = angle - quarters * _HALF_PI[0] - quarters * _HALF_PI[1] - quarters * _HALF_PI[2]
        sign = 1 - 2 * (half_turns - 2 * np.floor(half_turns / 2))
        results[out, row] = sign * rest * _polynomial(_SIN_SERIES, rest * rest)
        largest_passed |= abs(angle) > _LARGEST_ANGLE
    for row in range(rows if largest_passed else 0):
        if abs(angles[a, row]) > _LARGEST_ANGLE:
            results[out, row] = np.cos(angles[a, row]) if cosine else np.sin(angles[a, row])


@_kernel
def _assign_slots(program: Floats, reuse: bool) -> tuple[Indices, int]:
    """Return each node's slots (result, first argument, second argument), and how many there are.

    Without `reuse`, a node's slot is its own index. A result never shares a slot with an argument,
    because the compiler's vector loops give way to scalar ones when arrays overlap.
    """
    size = len(program)
    slots = np.zeros((size, 3), np.intp)
    stack, free = np.empty(size, np.intp), np.empty(size, np.intp)
    height = free_count = used = 0
    for node in range(size - 1, -1, -1):
        arity = op.ARITIES[int(program[node, 0])]
        if height < arity:
            raise ValueError("Expected a whole tree, got one with a function short of arguments.")
        if reuse and free_count:
            free_count -= 1
            slots[node, 0] = free[free_count]
        else:
            slots[node, 0] = used if reuse else node
            used += 1
        for argument in range(arity):
            height -= 1
            slots[node, 1 + argument] = free[free_count] = stack[height]
            free_count += 1
        stack[height] = slots[node, 0]
        height += 1
    if height != 1:
        raise ValueError("Expected a whole tree, got no nodes or nodes left over.")
    return slots, used


@_kernel
def _forward(
    program: Floats, slots: Indices, columns: Floats, start: int, rows: int, values: Floats
) -> None:
    """Run the nodes from the leaves up, on one block of rows."""
    for node in range(len(program) - 1, -1, -1):
        opcode, operand = int(program[node, 0]), program[node, 1]
        out, a, b = slots[node, 0], slots[node, 1], slots[node, 2]
        if opcode == op.CONSTANT:
            for row in range(rows):
                values[out, row] = operand
        elif opcode == op.VARIABLE:
            for row in range(rows):
                values[out, row] = columns[int(operand), np.uintp(start + row)]
        elif opcode == op.ADD:
            for row in range(rows):
                values[out, row] = values[a, row] + values[b, row]
        elif opcode == op.SUB:
            for row in range(rows):
                values[out, row] = values[a, row] - values[b, row]
        elif opcode == op.MUL:
            for row in range(rows):
                values[out, row] = values[a, row] * values[b, row]
        elif opcode == op.DIV:
            for row in range(rows):
                quotient = values[a, row] / values[b, row]
                values[out, row] = quotient if values[b, row] != 0 else 1.0
        elif opcode == op.SQUARE:
            for row in range(rows):
                values[out, row] = values[a, row] * values[a, row]
        elif opcode == op.SQRT:
            for row in range(rows):
                values[out, row] = np.sqrt(abs(values[a, row]))
        elif opcode == op.LOG:
            for row in range(rows):
                values[out, row] = _protected_log(values[a, row])
        elif opcode == op.EXP:
            for row in range(rows):
                values[out, row] = _exp(values[a, row])
        elif opcode in (op.SIN, op.COS):
            _sine(values, a, values, out, rows, opcode == op.COS)
        elif opcode == op.TANH:
            for row in range(rows):
                values[out, row] = np.tanh(values[a, row])
        else:
            for row in range(rows):
                values[out, row] = 1.0 / (1.0 + _exp(-values[a, row]))


@_kernel
def run_program(program: Floats, columns: Floats) -> Floats:
    """Return the program's output for each row; `columns[i]` holds the values of variable i."""
    slots, slot_count = _assign_slots(program, True)
    total, root = columns.shape[1], slots[0, 0]
    values = np.empty((slot_count, min(BLOCK_ROWS, (total + 7) // 8 * 8)))
    outputs = np.empty(total)
    for start in range(0, total, BLOCK_ROWS):
        rows = min(BLOCK_ROWS, total - start)
        _forward(program, slots, columns, start, rows, values)
        for row in range(rows):
            outputs[np.uintp(start + row)] = values[root, row]
    return outputs


@_kernel
def _assign_adjoints(program: Floats, slots: Indices) -> Indices:
    """Return the slot of the derivative of the output by each node; -1 where no constant needs it.

    A sum hands its own derivative down unchanged, so its arguments share its slot.
    """
    adjoints = np.full(len(program), -1, np.intp)
    for node in range(len(program) - 1, -1, -1):
        opcode, a, b = program[node, 0], slots[node, 1], slots[node, 2]
        if opcode == op.CONSTANT or (opcode >= op.ADD and max(adjoints[a], adjoints[b]) >= 0):
            adjoints[node] = node
    for node in range(len(program)):
        opcode, a, b = program[node, 0], slots[node, 1], slots[node, 2]
        if opcode in (op.ADD, op.SUB) and adjoints[a] >= 0:
            adjoints[a] = adjoints[node]
        if opcode == op.ADD and adjoints[b] >= 0:
            adjoints[b] = adjoints[node]
    return adjoints


@_kernel
def _backward(
    program: Floats, slots: Indices, adjoints: Indices, rows: int, values: Floats, slopes: Floats
) -> None:
    """Apply the chain rule from the root down, on the block that `_forward` left in `values`."""
    for node in range(len(program)):
        opcode, up, a, b = int(program[node, 0]), adjoints[node], slots[node, 1], slots[node, 2]
        if opcode <= op.ADD or up < 0:
            continue
        if opcode <= op.DIV and adjoints[b] >= 0:
            if opcode == op.SUB:
                for row in range(rows):
                    slopes[b, row] = -slopes[up, row]
            elif opcode == op.MUL:
                for row in range(rows):
                    slopes[b, row] = slopes[up, row] * values[a, row]
            else:
                for row in range(rows):
                    slope = -slopes[up, row] * values[node, row] / values[b, row]
                    slopes[b, row] = slope if values[b, row] != 0 else 0.0
        if opcode == op.SUB or adjoints[a] < 0:
            continue
        if opcode == op.MUL:
            for row in range(rows):
                slopes[a, row] = slopes[up, row] * values[b, row]
        elif opcode in (op.DIV, op.LOG):
            divisor = b if opcode == op.DIV else a
            for row in range(rows):
                slope = slopes[up, row] / values[divisor, row]
                slopes[a, row] = slope if values[divisor, row] != 0 else 0.0
        elif opcode == op.SQUARE:
            for row in range(rows):
                slopes[a, row] = slopes[up, row] * 2 * values[a, row]
        elif opcode == op.SQRT:
            for row in range(rows):
                slope = slopes[up, row] * 0.5 * values[node, row] / values[a, row]
                slopes[a, row] = slope if values[a, row] != 0 else 0.0
        elif opcode == op.EXP:
            for row in range(rows):
                slopes[a, row] = slopes[up, row] * values[node, row]
        elif opcode in (op.SIN, op.COS):
            _sine(values, a, slopes, a, rows, opcode == op.SIN)
            for row in range(rows):
                slopes[a, row] *= slopes[up, row] if opcode == op.SIN else -slopes[up, row]
        elif opcode == op.TANH:
            for row in range(rows):
                slopes[a, row] = slopes[up, row] * (1 - values[node, row] ** 2)
        else:
            for row in range(rows):
                slopes[a, row] = slopes[up, row] * values[node, row] * (1 - values[node, row])


@_summing_kernel
def _add_products(vectors: Floats, chosen: Indices, rows: int, products: Floats) -> None:
    for i in range(len(chosen)):
        for j in range(i + 1):
            first, second, total = chosen[i], chosen[j], 0.0
            for row in range(rows):
                total += vectors[first, row] * vectors[second, row]
            products[i, j] += total
            products[j, i] = products[i, j]


@_kernel
def derivative_products(program: Floats, columns: Floats, target: Floats) -> Floats:
    """Return the inner products, over all rows, that a least-squares step needs.

    The vectors are: all ones, the output, its derivative by each constant, and the target.
    """
    size, total = len(program), columns.shape[1]
    slots, _ = _assign_slots(program, False)
    adjoints = _assign_adjoints(program, slots)
    ones, output, wanted = 0, size, size + 1  # the root's derivative by itself is all ones
    by_constant = adjoints[program[:, 0] == op.CONSTANT]
    chosen = np.concatenate((np.array([ones, output]), by_constant, np.array([wanted])))
    values, slopes = np.empty((size, BLOCK_ROWS)), np.empty((size + 2, BLOCK_ROWS))
    slopes[ones] = 1.0
    products = np.zeros((len(chosen), len(chosen)))
    for start in range(0, total, BLOCK_ROWS):
        rows = min(BLOCK_ROWS, total - start)
        _forward(program, slots, columns, start, rows, values)
        _backward(program, slots, adjoints, rows, values, slopes)
        for row in range(rows):
            slopes[output, row] = values[0, row]
            slopes[wanted, row] = target[np.uintp(start + row)]
        _add_products(slopes, chosen, rows, products)
    return products
