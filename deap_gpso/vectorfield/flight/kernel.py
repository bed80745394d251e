"""The compiled choice of new velocities, by any rule and for all cases at once.

Every particle of every case is a lane, and each quantity is a row of lanes. An instruction of the
rule is a plain loop over a few rows, which LLVM turns into SIMD code, so decoding it is paid once
per block of lanes. Indices are unsigned because numba's handling of negative ones would prevent
that. There is no fastmath: rules rely on NaN and infinity behaving as they do in numpy.
"""

import math
from statistics import NormalDist

import numpy as np
from numpy import uint32, uint64
from numpy.typing import NDArray

from deap_gpso.vectorfield.arrays import Array, compiled

Keys = NDArray[np.uint32]
Code = NDArray[np.uint32]
Leaders = NDArray[np.uint64]  # for each case, the lane with the best personal best

# The rows of the particles' state, and the first rows of the values that a swarm shares.
X, Y, VX, VY, PBEST_X, PBEST_Y, DRIFT_X, DRIFT_Y, PBEST_VALUE = range(9)
GBEST_X, GBEST_Y, CENTRE_X, CENTRE_Y, SPREAD, SWARM_INPUTS = range(6)

# An instruction is (operation, target row, a, b, c, d). For the first four operations, a is a row
# of the state, a row of the swarms' values, the index of a constant, and a stream of numbers.
# Up to LOGISTIC each of a and b is an operand's row, and after it (a, b) and (c, d) are vectors.
LOAD, SHARE, CONSTANT, DRAW, ADD, SUB, MUL, LOGISTIC, DOT, CROSS, SIN_ANGLE, COS_ANGLE = range(12)

# A uniform number picks one of these, which costs a tenth of a logarithm and a cosine.
_NORMAL_QUANTILES = np.array([NormalDist().inv_cdf((i + 0.5) / 4096) for i in range(4096)])

BLOCK_LANES = 160  # so that the rows in use stay in the first-level cache
SPARE_ROWS = 2  # the last rows of a block, for the steps within one instruction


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
def with_noise(values: Array, deviation: float, keys: Keys, step: int, stream: int) -> Array:
    """Return a row plus normal errors, which depend on what `draw` depends on."""
    noisy = np.empty(values.size)
    draw(noisy, keys, step, stream)
    for lane in range(uint64(values.size)):
        error = _NORMAL_QUANTILES[uint64(noisy[lane] * _NORMAL_QUANTILES.size)]
        noisy[lane] = values[lane] + deviation * error
    return noisy


@compiled
def _logistic(rows: Array, target: int, source: int, lanes: uint64) -> None:
    """1 / (1 + exp(−value)) to rounding error, without the call to exp that would stop SIMD.

    In one loop, each lane's long chain of steps would leave the processor waiting.
    """
    first, second = uint64(len(rows) - 1), uint64(len(rows) - 2)
    for i in range(lanes):
        power = -700.0 if rows[source, i] > 700.0 else -rows[source, i]
        power = 700.0 if power > 700.0 else power
        # exp(power) = 2**k × exp(r). Adding 1.5 × 2**52 rounds k, and leaves it in the low bits.
        shifted = power * 1.4426950408889634 + 6755399441055744.0
        k = shifted - 6755399441055744.0
        rows[first, i] = power - k * 0.6931471803691238 - k * 1.9082149292705877e-10
        exponent = (np.float64(shifted).view(np.int64) + 1023) << 52
        rows[second, i] = np.int64(exponent).view(np.float64)
    for i in range(lanes):
        # exp(r) = (even + odd) / (even − odd) is the Padé approximant of order 6.
        r = rows[first, i]
        square = r * r
        even = 1.0 + square * (5 / 44 + square * (1 / 792 + square * (1 / 665280)))
        odd = r * (0.5 + square * (1 / 66 + square * (1 / 15840)))
        rows[target, i], rows[first, i] = even - odd, even + odd
    for i in range(lanes):
        rows[target, i] /= rows[target, i] + rows[second, i] * rows[first, i]


@compiled
def _per_lengths(product: float, ax: float, ay: float, bx: float, by: float) -> float:
    lengths = math.sqrt(ax * ax + ay * ay) * math.sqrt(bx * bx + by * by)
    return 0.0 if lengths == 0.0 else product / lengths


@compiled
def _compute(code: Code, line: int, constants: Array, rows: Array, lanes: uint64) -> None:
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
        _logistic(rows, target, a, lanes)
    elif operation == CONSTANT:
        constant = constants[a]
        for i in range(lanes):
            rows[target, i] = constant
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
def _swarm_inputs(
    state: Array, leaders: Leaders, first: uint64, particles: uint64, shared: Array, centre: bool
) -> None:
    """Set the best position, and if asked the centre, of the swarms from lane `first` on."""
    for case in range(uint64(leaders.size)):
        shared[GBEST_X, case] = state[PBEST_X, leaders[case]]
        shared[GBEST_Y, case] = state[PBEST_Y, leaders[case]]
        if centre:
            x = y = 0.0
            for i in range(first + case * particles, first + (case + uint64(1)) * particles):
                x += state[X, i]
                y += state[Y, i]
            shared[CENTRE_X, case], shared[CENTRE_Y, case] = x / particles, y / particles


@compiled
def _spread(state: Array, cases: uint64, first: uint64, particles: uint64, shared: Array) -> None:
    """Set each swarm's mean distance from its centre. The swarms go in step, for SIMD roots."""
    square = uint64(len(shared) - 1)
    shared[SPREAD] = 0.0
    for particle in range(first, first + particles):
        for case in range(cases):
            dx = state[X, particle + case * particles] - shared[CENTRE_X, case]
            dy = state[Y, particle + case * particles] - shared[CENTRE_Y, case]
            shared[square, case] = dx * dx + dy * dy
        for case in range(cases):
            shared[SPREAD, case] += math.sqrt(shared[square, case])
    for case in range(cases):
        shared[SPREAD, case] /= particles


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
def note_arrivals(
    state: Array, leaders: Leaders, optima: Array, radius: float, step: int, arrivals: Array
) -> None:
    """Lower each case's arrival to this step if its best position is within the radius."""
    for case, lane in enumerate(leaders):
        dx, dy = state[PBEST_X, lane] - optima[0, lane], state[PBEST_Y, lane] - optima[1, lane]
        if dx * dx + dy * dy <= radius * radius:
            arrivals[case] = min(arrivals[case], step)


@compiled
def steer(
    state: Array,
    leaders: Leaders,
    keys: Keys,
    step: int,
    swarm_code: Code,
    code: Code,
    constants: Array,
    result: tuple[int, int],
    row_count: int,
    reads_centre: bool,
    reads_spread: bool,
) -> None:
    """Replace every lane's velocity by the rule's, which `code` leaves in the `result` rows."""
    particles = uint64(keys.size // leaders.size)
    block = max(uint64(1), uint64(BLOCK_LANES) // particles)
    rows = np.empty((row_count + SPARE_ROWS, np.int64(block * particles)))
    shared = np.empty((SWARM_INPUTS + len(swarm_code) + SPARE_ROWS, BLOCK_LANES))
    for first_case in range(0, leaders.size, BLOCK_LANES):
        group = leaders[first_case : first_case + BLOCK_LANES]
        cases, start = uint64(group.size), uint64(first_case) * particles
        _swarm_inputs(state, group, start, particles, shared, reads_centre)
        if reads_spread:
            _spread(state, cases, start, particles, shared)
        for line in range(len(swarm_code)):
            _compute(swarm_code, line, constants, shared, cases)
        for case in range(uint64(0), cases, block):
            first, swarms = start + case * particles, min(block, cases - case)
            lanes = swarms * particles
            for line in range(len(code)):
                operation, target, source = code[line, 0], code[line, 1], code[line, 2]
                if operation == LOAD:
                    for i in range(lanes):
                        rows[target, i] = state[source, first + i]
                elif operation == SHARE:
                    for swarm in range(swarms):
                        value = shared[source, case + swarm]
                        for i in range(particles):
                            rows[target, swarm * particles + i] = value
                elif operation == DRAW:
                    draw(rows[target], keys[first : first + lanes], step, source)
                else:
                    _compute(code, line, constants, rows, lanes)
            for axis in range(2):
                source = uint32(result[axis])
                for i in range(lanes):
                    state[VX + axis, first + i] = rows[source, i]
