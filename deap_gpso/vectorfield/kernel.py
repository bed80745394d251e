"""The compiled choice of new velocities, by any rule and for all cases at once.

Every particle of every case is a lane, and each quantity is a row of lanes. An instruction of the
rule is a plain loop over a few rows, which LLVM turns into SIMD code, so decoding it is paid once
per block of lanes. Indices are unsigned because numba's handling of negative ones would prevent
that. There is no fastmath: rules rely on NaN and infinity behaving as they do in numpy.
"""

import math

import numpy as np
from numpy import uint32, uint64
from numpy.typing import NDArray

from deap_gpso.vectorfield.arrays import Array, compiled

Keys = NDArray[np.uint32]
Code = NDArray[np.uint32]
Leaders = NDArray[np.uint64]  # for each case, the lane with the best personal best

# The rows of the swarms' state. A rule reads the first eight, then its further inputs.
X, Y, VX, VY, PBEST_X, PBEST_Y, DRIFT_X, DRIFT_Y, PBEST_VALUE = range(9)
GBEST_X, GBEST_Y, CENTRE_X, CENTRE_Y, SPREAD, FIRST_TEMPORARY = range(8, 14)

# An instruction is (operation, target row, a, b, c, d). The last four are rows: one operand each
# up to LOGISTIC, and from there on the vectors (a, b) and (c, d). DRAW has its stream in a.
CONSTANT, DRAW, ADD, SUB, MUL, LOGISTIC, DOT, CROSS, SIN_ANGLE, COS_ANGLE = range(10)

BLOCK_LANES = 160  # so that the rows in use stay in the first-level cache


@compiled
def _scramble(bits: uint32) -> uint32:
    """The finaliser of MurmurHash3."""
    bits = uint32(uint32(bits ^ (bits >> uint32(16))) * uint32(0x85EBCA6B))
    bits = uint32(uint32(bits ^ (bits >> uint32(13))) * uint32(0xC2B2AE35))
    return uint32(bits ^ (bits >> uint32(16)))


@compiled
def draw(target: Array, keys: Keys, step: int, stream: int) -> None:
    """Fill a row with uniform numbers that depend only on each lane's key, the step and stream."""
    salt = _scramble(uint32(_scramble(uint32(step + 1)) + uint32(stream)))
    for lane in range(uint64(keys.size)):
        target[lane] = np.int32(_scramble(uint32(keys[lane] ^ salt))) * 2.0**-32 + 0.5


@compiled
def _logistic(value: float) -> float:
    """1 / (1 + exp(−value)) to rounding error, without the call to exp that would stop SIMD."""
    power = -700.0 if value > 700.0 else -value
    power = 700.0 if power > 700.0 else power
    # exp(power) = 2**k × exp(r). Adding 1.5 × 2**52 rounds k, and leaves it in the low bits.
    shifted = power * 1.4426950408889634 + 6755399441055744.0
    k = shifted - 6755399441055744.0
    r = power - k * 0.6931471803691238 - k * 1.9082149292705877e-10
    exponent = (np.float64(shifted).view(np.int64) + 1023) << 52
    scale = float(np.int64(exponent).view(np.float64))
    # exp(r) = (even + odd) / (even − odd) is the Padé approximant of order 6.
    square = r * r
    even = 1.0 + square * (5 / 44 + square * (1 / 792 + square * (1 / 665280)))
    odd = r * (0.5 + square * (1 / 66 + square * (1 / 15840)))
    return (even - odd) / (even - odd + scale * (even + odd))


@compiled
def _per_lengths(product: float, ax: float, ay: float, bx: float, by: float) -> float:
    lengths = math.sqrt(ax * ax + ay * ay) * math.sqrt(bx * bx + by * by)
    return 0.0 if lengths == 0.0 else product / lengths


@compiled
def _interpret(code: Code, constants: Array, rows: Array, keys: Keys, step: int) -> None:
    lanes = uint64(keys.size)
    for line in range(len(code)):
        operation, target = code[line, 0], code[line, 1]
        a, b, c, d = code[line, 2], code[line, 3], code[line, 4], code[line, 5]
        if operation == ADD:
            for i in range(lanes):
                rows[target, i] = rows[a, i] + rows[b, i]
        elif operation == SUB:
            for i in range(lanes):
                rows[target, i] = rows[a, i] - rows[b, i]
        elif operation == MUL:
            for i in range(lanes):
                rows[target, i] = rows[a, i] * rows[b, i]
        elif operation == LOGISTIC:
            for i in range(lanes):
                rows[target, i] = _logistic(rows[a, i])
        elif operation == CONSTANT:
            _fill(rows, target, uint64(0), lanes, constants[line])
        elif operation == DRAW:
            draw(rows[target], keys, step, a)
        elif operation == DOT:
            for i in range(lanes):
                rows[target, i] = rows[a, i] * rows[c, i] + rows[b, i] * rows[d, i]
        elif operation == CROSS:
            for i in range(lanes):
                rows[target, i] = rows[a, i] * rows[d, i] - rows[b, i] * rows[c, i]
        elif operation == SIN_ANGLE:
            for i in range(lanes):
                ax, ay, bx, by = rows[a, i], rows[b, i], rows[c, i], rows[d, i]
                rows[target, i] = _per_lengths(ax * by - ay * bx, ax, ay, bx, by)
        else:
            for i in range(lanes):
                ax, ay, bx, by = rows[a, i], rows[b, i], rows[c, i], rows[d, i]
                rows[target, i] = _per_lengths(ax * bx + ay * by, ax, ay, bx, by)


@compiled
def _fill(rows: Array, row: int, first: uint64, stop: uint64, value: float) -> None:
    for i in range(first, stop):
        rows[row, i] = value


@compiled
def _fill_centre_and_spread(rows: Array, first: uint64, stop: uint64) -> None:
    x = y = distance = 0.0
    for i in range(first, stop):
        x += rows[X, i]
        y += rows[Y, i]
    x, y = x / (stop - first), y / (stop - first)
    for i in range(first, stop):
        distance += math.sqrt((rows[X, i] - x) ** 2 + (rows[Y, i] - y) ** 2)
    _fill(rows, CENTRE_X, first, stop, x)
    _fill(rows, CENTRE_Y, first, stop, y)
    _fill(rows, SPREAD, first, stop, distance / (stop - first))


@compiled
def limit(vx: Array, vy: Array, max_speed: float) -> None:
    """Shorten velocities to `max_speed` in place, and zero those that are not finite."""
    for i in range(uint64(vx.size)):
        x, y = vx[i], vy[i]
        shrink = 2.0**-600 if abs(x) + abs(y) > 1e150 else 1.0  # keeps the squares finite
        ratio = max_speed * shrink / math.sqrt((x * shrink) ** 2 + (y * shrink) ** 2)
        ratio = ratio if ratio < 1.0 else 1.0
        finite = (abs(x) < math.inf) & (abs(y) < math.inf)
        vx[i], vy[i] = (x * ratio if finite else 0.0), (y * ratio if finite else 0.0)


@compiled
def remember(state: Array, values: Array, leaders: Leaders) -> None:
    """Update the personal bests from the values at the positions, and find each case's best."""
    least_values = state[PBEST_VALUE]
    for now, best in ((state[X], state[PBEST_X]), (state[Y], state[PBEST_Y])):
        for i in range(uint64(values.size)):
            here, there = now[i], best[i]  # both are read, so that the choice needs no branch
            best[i] = here if values[i] < least_values[i] else there
    for i in range(uint64(values.size)):
        least_values[i] = values[i] if values[i] < least_values[i] else least_values[i]
    particles = uint64(values.size // leaders.size)
    for case in range(uint64(leaders.size)):
        first = case * particles
        leader, least = first, state[PBEST_VALUE, first]
        for i in range(first, first + particles):
            value = state[PBEST_VALUE, i]
            leader, least = (uint64(i), value) if value < least else (leader, least)
        leaders[case] = leader


@compiled
def steer(
    state: Array,
    leaders: Leaders,
    keys: Keys,
    step: int,
    code: Code,
    constants: Array,
    result: tuple[int, int],
    row_count: int,
    reads_centre: bool,
    reads_drift: bool,
) -> None:
    """Replace every lane's velocity by the rule's, which the code leaves in the `result` rows."""
    particles = uint64(keys.size // leaders.size)
    block = max(uint64(1), uint64(BLOCK_LANES) // particles)
    rows = np.empty((row_count, np.int64(block * particles)))
    for first_case in range(uint64(0), uint64(leaders.size), block):
        cases = min(block, uint64(leaders.size) - first_case)
        first, lanes = first_case * particles, cases * particles
        for row in range(PBEST_VALUE if reads_drift else DRIFT_X):
            for i in range(lanes):
                rows[row, i] = state[row, first + i]
        for case in range(cases):
            start, leader = case * particles, leaders[first_case + case]
            _fill(rows, GBEST_X, start, start + particles, state[PBEST_X, leader])
            _fill(rows, GBEST_Y, start, start + particles, state[PBEST_Y, leader])
            if reads_centre:
                _fill_centre_and_spread(rows, start, start + particles)
        _interpret(code, constants, rows, keys[first : first + lanes], step)
        for axis in range(2):
            source = uint64(result[axis])
            for i in range(lanes):
                state[VX + axis, first + i] = rows[source, i]
