"""Compiled passes of a program over the rows of a table: its outputs, and its derivatives.

A program is a tree in prefix order, one row `(opcode, operand)` a node. The operand is a
constant's value or a variable's column. Rows of data are taken a block at a time, and every node
runs as one vector loop from slots to a slot of scratch memory that stays in the cache.
"""

import math

import numpy as np
from numba import objmode

from deap_gpso.jit import njit
from deap_gpso.regression import operators as op
from deap_gpso.regression.numeric.elementary import (
    exp,
    inlined,
    kernel,
    protected_log,
    sine,
    small_expm1,
)
from deap_gpso.regression.types import Floats, Indices

BLOCK_ROWS = 256
_PADDING = 8  # slots a power of two apart would compete for the same lines of the cache
_SLOPE_ROWS = 128  # derivatives keep every node's values, so their blocks are shorter


@inlined
def _ratio(numerator: float, denominator: float) -> float:
    quotient = numerator / denominator
    return quotient if denominator != 0 else 0.0


@njit()
def _call_own(operand: float, first: Floats, second: Floats, by: int, out: Floats) -> None:
    with objmode():
        op.call_own(operand, first, second, by, out)


@kernel
def _assign_slots(program: Floats, reuse: bool) -> tuple[Indices, int]:
    """Return a row for each node, and how many slots there are.

    A row holds the slots of the result and of two arguments, and whether the result varies by row.
    Without `reuse`, a node's slot is its own index. With it, a column is loaded once, and its
    later nodes have 1 as their first argument. A result never shares a slot with an argument,
    because the compiler's vector loops give way to scalar ones when arrays overlap.
    """
    size, width = len(program), 0
    for node in range(size):
        width = max(width, int(program[node, 1]) + 1 if program[node, 0] == op.VARIABLE else 0)
    slots, loaded = np.zeros((size, 4), np.intp), np.zeros(width, np.intp)
    stack, free = np.empty(size, np.intp), np.empty(size, np.intp)
    height = free_count = used = 0
    for node in range(size - 1, -1, -1):
        arity = op.ARITIES[min(int(program[node, 0]), op.ADD_COLUMN)]
        if height < arity:
            raise ValueError("Expected a whole tree, got one with a function short of arguments.")
        if reuse and program[node, 0] == op.VARIABLE:
            column = int(program[node, 1])
            slots[node, 1] = loaded[column] > 0
            if not loaded[column]:
                loaded[column] = used = used + 1
            slots[node, 0] = loaded[column] - 1
        elif reuse and free_count:
            free_count -= 1
            slots[node, 0] = free[free_count]
        else:
            slots[node, 0] = used if reuse else node
            used += 1
        slots[node, 3] = program[node, 0] == op.VARIABLE or program[node, 0] >= op.ADD_COLUMN
        for argument in range(arity):
            height -= 1
            slots[node, 3] |= slots[stack[height], 3]
            slots[node, 1 + argument] = free[free_count] = slots[stack[height], 0]
            free_count += program[stack[height], 0] != op.VARIABLE
        stack[height] = node
        height += 1
    if height != 1:
        raise ValueError("Expected a whole tree, got no nodes or nodes left over.")
    return slots, used


@kernel
def _forward(
    program: Floats, slots: Indices, columns: Floats, start: int, block: int, values: Floats
) -> None:
    """Run the nodes from the leaves up, on one block of rows. The last slot is a spare one."""
    spare = len(values) - 1
    for node in range(len(program) - 1, -1, -1):
        opcode, operand = int(program[node, 0]), program[node, 1]
        out, a, b = slots[node, 0], slots[node, 1], slots[node, 2]
        rows = block if slots[node, 3] else 1
        if opcode == op.CONSTANT:
            values[out, 0] = operand
        elif opcode == op.VARIABLE:
            for row in range(0 if a else rows):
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
            protected_log(values, a, values, out, rows)
        elif opcode == op.EXP:
            exp(values, a, values, out, rows)
        elif opcode in (op.SIN, op.COS):
            sine(values, a, values, out, rows, opcode == op.COS)
        elif opcode == op.TANH:
            for row in range(rows):
                values[spare, row] = 2 * np.minimum(abs(values[a, row]), 20.0)
            exp(values, spare, values, out, rows)
            for row in range(rows):  # near zero, exp(2x) − 1 would cancel
                twice = values[spare, row]
                grown = small_expm1(twice) if twice < 0.34 else values[out, row] - 1
                values[out, row] = math.copysign(grown / (grown + 2), values[a, row])
        elif opcode == op.LOGISTIC:
            for row in range(rows):
                values[spare, row] = -values[a, row]
            exp(values, spare, values, out, rows)
            for row in range(rows):
                values[out, row] = 1.0 / (1.0 + values[out, row])
        elif opcode == op.POW:
            protected_log(values, a, values, out, rows)
            for row in range(rows):
                x, power = values[out, row] if values[a, row] else -math.inf, values[b, row]
                values[spare, row] = x * power if (x != 0) & (power != 0) else 0.0
            exp(values, spare, values, out, rows)
            for row in range(rows):
                odd = values[b, row] - 2 * np.floor(values[b, row] / 2) == 1
                values[out, row] *= -1.0 if odd & (values[a, row] < 0) else 1.0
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
        if rows < block:
            constant = values[out, 0]
            for row in range(block):
                values[out, row] = constant


@kernel
def run_program(program: Floats, columns: Floats) -> Floats:
    """Return the program's output for each row; `columns[i]` holds the values of variable i."""
    slots, slot_count = _assign_slots(program, np.bool_(True))
    total, root = columns.shape[1], slots[0, 0]
    values = np.empty((slot_count + 1, min(BLOCK_ROWS, (total + 7) // 8 * 8) + _PADDING))
    outputs = np.empty(total)
    for start in range(0, total, BLOCK_ROWS):
        rows = min(BLOCK_ROWS, total - start)
        _forward(program, slots, columns, start, rows, values)
        for row in range(rows):
            outputs[np.uintp(start + row)] = values[root, row]
    return outputs


@kernel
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


@kernel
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
                sine(values, a, slopes, out, rows, opcode == op.SIN)
                for row in range(rows if opcode == op.COS else 0):
                    slopes[out, row] = -slopes[out, row]
            elif opcode == op.TANH:
                for row in range(rows):
                    slopes[out, row] = 1 - values[node, row] * values[node, row]
            elif opcode == op.LOGISTIC:
                for row in range(rows):
                    slopes[out, row] = values[node, row] * (1 - values[node, row])
            elif opcode == op.POW and by:
                protected_log(values, a, slopes, out, rows)
                for row in range(rows):
                    slopes[out, row] *= values[node, row]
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


@kernel
def derivatives(program: Floats, free: Indices, table: Floats, start: int, stop: int) -> Floats:
    """Return the weighted derivatives by the operands of the `free` nodes, then the residuals.

    The last two columns of `table` are the target, and the factor that weighs each residual.
    """
    slots, size = _assign_slots(program, np.bool_(False))
    adjoints = _assign_adjoints(program, slots, free)
    values, slopes = np.empty((size + 1, _SLOPE_ROWS)), np.empty((size, _SLOPE_ROWS))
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
