"""Least squares for a program: the line through its outputs, and the tuning of its constants.

A `table` is the columns, the target, and a factor that weighs each residual. An error is the sum
of the squared weighted residuals. `free` lists the nodes whose operands are tuned, one row
`(node, owner, is_exponent)` each. The owner is the node of the outermost coefficient that scales
the operand's effect, or -1. Those coefficients own themselves, enter linearly, and come first.
"""

import math

import numpy as np

from deap_gpso.regression import operators as op
from deap_gpso.regression.numeric.arrays import (
    IndexMatrix,
    IndexVector,
    Matrix,
    OutMatrix,
    Vector,
    copied,
    kernel,
    loops,
    new_matrix,
    new_vector,
)
from deap_gpso.regression.numeric.domain import is_defined
from deap_gpso.regression.numeric.kernels import derivatives
from deap_gpso.regression.types import Floats

# One step reads every row twice: up the tree for the outputs, and down it for the derivatives.
EVALUATIONS_PER_STEP = 2

# Outputs that vary by less than this share of their mean vary by rounding alone.
_FLAT = 1e-10
_DEPENDENT = 1e-13  # a vector that keeps less of its square, beside the others, adds nothing
_CHUNK_ROWS = 512
_LEAST_FELT_DAMPING, _MAX_DAMPING = 1e-5, 1e3
_SLOW_STEPS = 3

_SUMS = {"reassoc", "contract"}  # lets the compiler turn a sum into vector code


@loops(for_python=True, fastmath=_SUMS)
def fit_line(outputs: Vector, target: Vector) -> tuple[float, float, float]:
    """Return the intercept, slope and mean squared error of the best line from outputs to target.

    The error is infinite if an output is not finite.
    """
    count = len(target)
    output_mean = target_mean = spread = covariance = error = 0.0
    for row in range(count):
        output_mean += outputs[row]
        target_mean += target[row]
    output_mean, target_mean = output_mean / count, target_mean / count
    for row in range(count):
        spread += (outputs[row] - output_mean) ** 2
        covariance += (outputs[row] - output_mean) * (target[row] - target_mean)
    if not spread < math.inf:
        return target_mean, 0.0, math.inf
    slope = covariance / spread if spread > count * (_FLAT * output_mean) ** 2 else 0.0
    intercept = target_mean - slope * output_mean
    for row in range(count):
        error += (target[row] - (intercept + slope * outputs[row])) ** 2
    return intercept, slope, error / count if error < math.inf else math.inf


@loops(fastmath=_SUMS)
def _add_products(vectors: Matrix, rows: int, products: OutMatrix) -> None:
    """Add the inner products to the upper triangle, in tiles of 2 × 4 that share their loads."""
    last = len(vectors) - 1
    for i in range(0, last + 1, 2):
        for j in range(i, last + 1, 4):
            i1, j1, j2, j3 = min(i + 1, last), min(j + 1, last), min(j + 2, last), min(j + 3, last)
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = 0.0
            for row in range(rows):
                a, b = vectors[i, row], vectors[i1, row]
                v0, v1, v2, v3 = (
                    vectors[j, row],
                    vectors[j1, row],
                    vectors[j2, row],
                    vectors[j3, row],
                )
                a0, a1, a2, a3 = a0 + a * v0, a1 + a * v1, a2 + a * v2, a3 + a * v3
                b0, b1, b2, b3 = b0 + b * v0, b1 + b * v1, b2 + b * v2, b3 + b * v3
            upper, lower = (a0, a1, a2, a3), (b0, b1, b2, b3)
            for k in range(min(4, last + 1 - j)):
                products[i, j + k] += upper[k]
                if i < last:
                    products[i1, j + k] += lower[k]


@kernel()
def _zeros(size: int) -> Floats:
    square: Floats = new_matrix(size, size)
    for i in range(size):
        for j in range(size):
            square[i, j] = 0.0
    return square


@kernel()
def normal_equations(program: Matrix, free: IndexMatrix, table: Matrix) -> Floats:
    """Return the inner products of the `derivatives`, over all rows, as an upper triangle."""
    products: Floats = _zeros(len(free) + 1)
    for start in range(0, table.shape[1], _CHUNK_ROWS):
        stop = min(start + _CHUNK_ROWS, table.shape[1])
        _add_products(derivatives(program, free, table, start, stop), stop - start, products)
    return products


@loops(fastmath=_SUMS)
def _eliminate(system: OutMatrix, products: Matrix, first: int, stop: int) -> None:
    """Take some vectors out of all later ones. One that adds nothing gets an infinite pivot."""
    for pivot in range(first, stop):
        if system[pivot, pivot] <= _DEPENDENT * products[pivot, pivot]:
            system[pivot, pivot] = math.inf
        for i in range(pivot + 1, len(system)):
            factor = system[pivot, i] / system[pivot, pivot]
            for j in range(np.uintp(i), np.uintp(len(system))):
                system[i, j] -= factor * system[pivot, j]


@kernel(fastmath=_SUMS)
def _substitute(system: Matrix, count: int) -> Floats:
    """Return the step of the first `count` operands, which have been eliminated."""
    step: Floats = new_vector(len(system) - 1)
    for i in range(count - 1, -1, -1):
        total = system[i, len(system) - 1]
        for j in range(i + 1, count):
            total -= system[i, j] * step[j]
        step[i] = total / system[i, i]
    return step


@loops()
def _linear_count(free: IndexMatrix) -> int:
    count = 0
    while count < len(free) and free[count, 0] == free[count, 1]:
        count += 1
    return count


@kernel()
def _project(products: Matrix, linear: int) -> tuple[Floats, Floats, float]:
    """Return the system without the linear coefficients, their step, and the error after it."""
    system, last = copied(products), len(products) - 1
    _eliminate(system, products, 0, linear)
    # What is left of a far larger error is rounding, until the step has been taken.
    error = max(system[last, last], 1e-12 * products[last, last])
    return system, _substitute(system, linear), error if error < math.inf else math.inf


@kernel(for_python=True)
def solve_linear(program: OutMatrix, free: IndexMatrix, table: Matrix) -> float:
    """Set the linear coefficients to their best values, whatever they were; return the error."""
    linear = _linear_count(free)
    for i in range(linear):
        program[free[i, 0], 1] = 0.0
    _, step, error = _project(normal_equations(program, free[:linear], table), linear)
    for i in range(linear):
        program[free[i, 0], 1] = step[i]
    return float(error)


@kernel(for_python=True)
def tune(
    program: OutMatrix, free: IndexMatrix, table: Matrix, passes: int, tolerance: float, goal: float
) -> tuple[float, int, Floats]:
    """Lower the error by Levenberg-Marquardt steps, in place, within `passes` over the rows.

    The linear coefficients are solved for at every point (variable projection). It stops when
    steps gain less than the share `tolerance` of the error, or promise no error below `goal`.

    Returns:
        The error, the passes spent, and the operands after each step that was taken.
    """
    count, linear = len(free), _linear_count(free)
    trail, scales, growth = new_matrix(passes, count), new_vector(count), new_vector(count)
    raw, first = new_vector(count), new_vector(count)
    for i in range(count):
        first[i] = abs(program[free[i, 0], 1])
    products = system = new_matrix(0, 0)
    error, expected, damping, boost = math.inf, 0.0, max(tolerance, 1e-4), 5.0
    spent = taken = slow = 0
    while True:
        found = normal_equations(program, free, table)
        reduced, step, reached = _project(found, linear)
        spent += 1
        slow = 0 if reached < error * (1 - tolerance) else slow + 1
        if reached < error or not taken:
            if taken:  # Nielsen's rule: the better the forecast was, the less damping
                damping *= max(0.15, 1 - (2 * (error - reached) / (error - expected) - 1) ** 3)
            products, system, error, boost = found, reduced, reached, 5.0
            for i in range(count):
                raw[i] = program[free[i, 0], 1]
                trail[taken, i], growth[i] = raw[i] + step[i], 1.0
                scales[i] = 1.0 if free[i, 2] else max(abs(raw[i]), first[i])
                for owner in range(min(i, linear)):
                    if free[owner, 0] == free[i, 1]:  # the derivative grows with its coefficient
                        growth[i] = trail[taken, owner] / raw[owner] if raw[owner] else 0.0
            taken += 1
        else:
            damping, boost = max(boost * damping, _LEAST_FELT_DAMPING), 3 * boost
        if spent == passes or slow > _SLOW_STEPS or damping > _MAX_DAMPING or not error < math.inf:
            break
        # The damping is a share of the error, so it fades as the fit becomes exact.
        promising, damped = True, system
        for share in (min(damping, _LEAST_FELT_DAMPING), damping):
            damped = copied(system)
            for i in range(linear, count):
                reach = (scales[i] if scales[i] else 1.0) * growth[i]
                damped[i, i] += share * error / (reach * reach) if reach else math.inf
            _eliminate(damped, products, linear, count)
            if share <= _LEAST_FELT_DAMPING:
                promising = damped[count, count] < min(error * (1 - tolerance), goal)
            if not promising:
                break
        if not promising:
            break
        step, expected = _substitute(damped, count), damped[count, count]
        for i in range(count):
            program[free[i, 0], 1] = raw[i] + (step[i] / growth[i] if growth[i] else 0.0)
    for i in range(count):
        program[free[i, 0], 1] = trail[taken - 1, i]
    return error, spent, trail[:taken]


def tune_constants(
    program: Floats, columns: Floats, target: Floats, box: Floats, *, max_evaluations: int
) -> tuple[Floats, int]:
    """Lower a program's linearly scaled error, without putting a pole into a `box` that had none.

    Returns:
        The best program met, and the number of evaluations spent.
    """
    constants, passes = np.flatnonzero(program[:, 0] == op.CONSTANT), max_evaluations // 2
    if passes < 2 or not len(constants):
        return program, 0
    line = np.array([(op.ADD, 0), (op.CONSTANT, 0), (op.MUL, 0), (op.CONSTANT, 1)], float)
    free = np.array([(1, 1, 0), (3, 3, 0), *[(len(line) + node, 3, 0) for node in constants]])
    table = np.vstack([columns, target, np.ones(len(target))])
    _, spent, trail = tune(np.r_[line, program], free, table, passes, 1e-6, math.inf)
    guarded, tuned = is_defined(program, box), program.copy()
    for operands in trail[:0:-1]:
        tuned[constants, 1] = operands[2:]
        if not guarded or is_defined(tuned, box):
            return tuned, EVALUATIONS_PER_STEP * spent
    return program, EVALUATIONS_PER_STEP * spent


@kernel(fastmath=_SUMS)
def _whiten(vectors: OutMatrix, rows: int) -> None:
    """Change derivatives, in place, to the basis in which their first `rows` are orthonormal.

    The sum of a row's squares is then its leverage. The residuals are left as they are.
    """
    products, count = _zeros(len(vectors)), len(vectors) - 1
    _add_products(vectors, rows, products)
    system = copied(products)
    _eliminate(system, products, 0, count)
    for i in range(count):
        for j in range(i):
            factor = system[j, i] / np.sqrt(system[j, j])
            for row in range(vectors.shape[1]):
                vectors[i, row] -= factor * vectors[j, row]
        factor = 1 / np.sqrt(system[i, i])
        for row in range(vectors.shape[1]):
            vectors[i, row] *= factor


@kernel(for_python=True, fastmath=_SUMS)
def leave_one_out(
    program: Matrix, free: IndexMatrix, table: Matrix, rows: int
) -> tuple[float, float, float]:
    """Return the error of the first `rows`, its leave-one-out estimate, and the rest's leverage.

    A row that the constants follow has a small residual whatever its noise. So the estimate is at
    least what rows of these leverages would give with equal noise.
    """
    vectors, count = derivatives(program, free, table, 0, table.shape[1]), len(free)
    _whiten(vectors, rows)
    leverages = new_vector(table.shape[1])
    for i in range(count):
        for row in range(table.shape[1]):
            leverages[row] += vectors[i, row] * vectors[i, row]
    error = left_out = inflation = beyond = 0.0
    for row in range(rows):
        square, spare = vectors[count, row] * vectors[count, row], max(1 - leverages[row], 1e-6)
        error, left_out = error + square, left_out + square / (spare * spare)
        inflation += 1 / spare
    for row in range(rows, table.shape[1]):
        beyond += leverages[row]
    expected = error * inflation / max(rows - count, 1)
    return error, max(left_out, expected), beyond / max(table.shape[1] - rows, 1)


@kernel(for_python=True, fastmath=_SUMS)
def screen(vectors: OutMatrix, site: int, library: Matrix, chosen: IndexVector) -> Floats:
    """Return, to first order, what each chosen factor would gain, and its coefficient.

    The factor multiplies the derivative `vectors[site]`, and every operand is tuned again.
    """
    count, rows = len(vectors) - 1, vectors.shape[1]
    base, product = new_vector(rows), new_vector(rows)
    for row in range(rows):
        base[row] = vectors[site, row]
    _whiten(vectors, rows)
    for i in range(count):
        along = 0.0
        for row in range(rows):
            along += vectors[i, row] * vectors[count, row]
        for row in range(rows):
            vectors[count, row] -= along * vectors[i, row]
    results: Floats = new_matrix(2, len(chosen))
    for k in range(len(chosen)):
        square = covariance = explained = 0.0
        for row in range(rows):
            value = product[row] = base[row] * library[chosen[k], row]
            square, covariance = square + value * value, covariance + value * vectors[count, row]
        for i in range(count):
            along = 0.0
            for row in range(rows):
                along += vectors[i, row] * product[row]
            explained += along * along
        is_new = square - explained > 1e-9 * square
        results[1, k] = covariance / (square - explained) if is_new else 0.0
        results[0, k] = covariance * results[1, k] if is_new else 0.0
    return results
