"""Compiled passes of a program over the rows of a table: its outputs, and its derivatives.

A program is a tree in prefix order, one row `(opcode, operand)` a node. The operand is a
constant's value or a variable's column. Rows of data are taken a block at a time, and every node
runs as one vector loop from slots to a slot of scratch memory that stays in the cache.
"""

import math
from typing import Any

import numpy as np
from numba import objmode
from numpy.typing import NDArray

from deap_gpso.jit import njit
from deap_gpso.regression import operators as op

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

BLOCK_ROWS = 256
_SLOPE_ROWS = 128  # derivatives keep every node's values, so their blocks are shorter

_kernel = njit(nogil=True, error_model="numpy", fastmath={"contract"})
_inlined = njit(error_model="numpy", fastmath={"contract"}, forceinline=True)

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


@_inlined
def _protected_pow(base: float, exponent: float) -> Any:
    logarithm = _protected_log(base) if base != 0 else -math.inf
    size = _exp(exponent * logarithm) if (exponent != 0) & (logarithm != 0) else 1.0
    odd = exponent - 2 * np.floor(exponent / 2) == 1
    return -size if odd & (base < 0) else size


@_inlined
def _tanh(x: float) -> Any:
    # Near zero, exp(2x) − 1 would cancel, so its series serves there.
    twice = 2 * min(abs(x), 20.0)
    grown = twice * _polynomial(_EXP_SERIES, twice) if twice < 0.3 else _exp(twice) - 1
    return math.copysign(grown / (grown + 2), x) if x == x else x


@_inlined
def _ratio(numerator: float, denominator: float) -> float:
    quotient = numerator / denominator
    return quotient if denominator != 0 else 0.0


@njit()
def _call_own(operand: float, first: Floats, second: Floats, by: int, out: Floats) -> None:
    with objmode():
        op.call_own(operand, first, second, by, out)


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
        arity = op.ARITIES[min(int(program[node, 0]), op.ADD_COLUMN)]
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
        elif opcode >= op.ADD_COLUMN:
            for row in range(rows):
                added = operand * columns[opcode - op.ADD_COLUMN, np.uintp(start + row)]
                values[out, row] = values[a, row] + added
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
                values[out, row] = _tanh(values[a, row])
        elif opcode == op.LOGISTIC:
            for row in range(rows):
                values[out, row] = 1.0 / (1.0 + _exp(-values[a, row]))
        elif opcode == op.POW:
            for row in range(rows):
                values[out, row] = _protected_pow(values[a, row], values[b, row])
        elif opcode == op.ABS:
            for row in range(rows):
                values[out, row] = abs(values[a, row])
        elif opcode in (op.ASIN, op.ACOS):
            for row in range(rows):
                x = np.minimum(np.maximum(values[a, row], -1.0), 1.0)
                values[out, row] = np.arcsin(x) if opcode == op.ASIN else np.arccos(x)
        elif opcode == op.ATAN:
            for row in range(rows):
                values[out, row] = np.arctan(values[a, row])
        elif opcode == op.MIN:
            for row in range(rows):
                values[out, row] = np.minimum(values[a, row], values[b, row])
        elif opcode == op.MAX:
            for row in range(rows):
                values[out, row] = np.maximum(values[a, row], values[b, row])
        else:
            _call_own(operand, values[a][:rows], values[b][:rows], np.intp(-1), values[out][:rows])


@_kernel
def run_program(program: Floats, columns: Floats) -> Floats:
    """Return the program's output for each row; `columns[i]` holds the values of variable i."""
    slots, slot_count = _assign_slots(program, np.bool_(True))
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
def _assign_adjoints(program: Floats, slots: Indices, free: Indices) -> Indices:
    """Return the slot of the derivative of the output by each node; -1 where none is needed.

    A sum hands its own derivative down unchanged, so its arguments share its slot.
    """
    adjoints = np.empty(len(program), np.intp)
    adjoints[:] = -1
    for node in free:
        adjoints[node] = node
    for node in range(len(program) - 1, -1, -1):
        a, b = slots[node, 1], slots[node, 2]
        if program[node, 0] >= op.ADD and max(adjoints[a], adjoints[b] if b else -1) >= 0:
            adjoints[node] = node
    for node in range(len(program)):
        opcode, a, b = program[node, 0], slots[node, 1], slots[node, 2]
        if (opcode in (op.ADD, op.SUB) or opcode >= op.ADD_COLUMN) and adjoints[a] >= 0:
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
        opcode, up = int(program[node, 0]), adjoints[node]
        if opcode <= op.ADD or opcode >= op.ADD_COLUMN or up < 0:
            continue
        a, b = slots[node, 1], slots[node, 2]
        for by in range(op.ARITIES[opcode]):
            out, other = (b, a) if by else (a, b)
            if adjoints[out] != out:
                continue
            if opcode == op.SUB:
                for row in range(rows):
                    slopes[out, row] = -slopes[up, row]
                continue
            if opcode == op.MUL or opcode == op.EXP:
                factor = node if opcode == op.EXP else other
                for row in range(rows):
                    slopes[out, row] = slopes[up, row] * values[factor, row]
                continue
            if opcode == op.LOG or (opcode == op.DIV and not by):
                divisor = b if opcode == op.DIV else a
                for row in range(rows):
                    slopes[out, row] = _ratio(1.0, values[divisor, row])
            elif opcode == op.DIV or opcode == op.SQRT:
                power = -1.0 if opcode == op.DIV else 0.5
                for row in range(rows):
                    slopes[out, row] = _ratio(power * values[node, row], values[out, row])
            elif opcode == op.SQUARE:
                for row in range(rows):
                    slopes[out, row] = 2 * values[a, row]
            elif opcode in (op.SIN, op.COS):
                _sine(values, a, slopes, out, rows, opcode == op.SIN)
                for row in range(rows if opcode == op.COS else 0):
                    slopes[out, row] = -slopes[out, row]
            elif opcode == op.TANH:
                for row in range(rows):
                    slopes[out, row] = 1 - values[node, row] * values[node, row]
            elif opcode == op.LOGISTIC:
                for row in range(rows):
                    slopes[out, row] = values[node, row] * (1 - values[node, row])
            elif opcode == op.POW and by:
                for row in range(rows):
                    slopes[out, row] = values[node, row] * _protected_log(values[a, row])
            elif opcode == op.POW:
                for row in range(rows):
                    slopes[out, row] = _ratio(values[b, row] * values[node, row], values[a, row])
            elif opcode == op.ABS:
                for row in range(rows):
                    slopes[out, row] = -1.0 if values[a, row] < 0 else 1.0
            elif opcode in (op.ASIN, op.ACOS):
                for row in range(rows):
                    root = np.sqrt(max(1 - values[a, row] * values[a, row], 0.0))
                    slopes[out, row] = _ratio(1.0 if opcode == op.ASIN else -1.0, root)
            elif opcode == op.ATAN:
                for row in range(rows):
                    slopes[out, row] = 1 / (1 + values[a, row] * values[a, row])
            elif opcode in (op.MIN, op.MAX):
                for row in range(rows):
                    slopes[out, row] = (values[node, row] == values[a, row]) != (by == 1)
            else:
                own = program[node, 1]
                _call_own(own, values[a][:rows], values[b][:rows], by, slopes[out][:rows])
            for row in range(rows):
                slopes[out, row] *= slopes[up, row]


@_kernel
def derivatives(program: Floats, free: Indices, table: Floats, start: int, stop: int) -> Floats:
    """Return the weighted derivatives by the operands of the `free` nodes, then the residuals.

    The last two columns of `table` are the target, and the factor that weighs each residual.
    """
    slots, size = _assign_slots(program, np.bool_(False))
    adjoints = _assign_adjoints(program, slots, free)
    values, slopes = np.empty((size, _SLOPE_ROWS)), np.empty((size, _SLOPE_ROWS))
    vectors, target = np.empty((len(free) + 1, stop - start)), len(table) - 2
    for first in range(start, stop, _SLOPE_ROWS):
        rows, done = min(_SLOPE_ROWS, stop - first), first - start
        _forward(program, slots, table, first, rows, values)
        for row in range(rows):
            weight = slopes[0, row] = table[target + 1, np.uintp(first + row)]
            residual = table[target, np.uintp(first + row)] - values[0, row]
            vectors[len(free), np.uintp(done + row)] = weight * residual
        _backward(program, slots, adjoints, rows, values, slopes)
        for index in range(len(free)):
            up, column = adjoints[free[index]], int(program[free[index], 0]) - op.ADD_COLUMN
            if column < 0:
                for row in range(rows):
                    vectors[index, np.uintp(done + row)] = slopes[up, row]
            else:
                for row in range(rows):
                    slope = slopes[up, row] * table[column, np.uintp(first + row)]
                    vectors[index, np.uintp(done + row)] = slope
    return vectors
