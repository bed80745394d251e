"""Least squares for a tree: the line through its outputs, and the tuning of its constants."""

import math

from numba import njit

from deap_gpso.regression.domain import is_defined
from deap_gpso.regression.kernels import Floats, derivative_products
from deap_gpso.regression.operators import CONSTANT

# One step reads every row twice: up the tree for the outputs, and down it for the derivatives.
EVALUATIONS_PER_STEP = 2

# Outputs that vary by less than this share of their mean vary by rounding alone.
_FLAT = 1e-10
_FIRST_DAMPING = 1e-4
_MAX_DAMPING = 1e3


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def fit_line(outputs: Floats, target: Floats) -> tuple[float, float, float]:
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


@njit(cache=True, nogil=True, error_model="numpy")
def _propose(program: Floats, products: Floats, damping: float) -> tuple[Floats, float, float]:
    """Return a copy of the program one damped step on, its present error and its expected one.

    The target is regressed on the ones, the output and the derivatives together. So the line is
    refitted within the step, and constants that enter linearly reach their best values at once.
    """
    last = len(products) - 1
    system, error = products.copy(), math.nan
    for i in range(2, last):
        variance = products[i, i] - products[0, i] ** 2 / products[0, 0]
        system[i, i] += damping * variance + 1e-13 * products[i, i] + 1e-300
    for pivot in range(last):
        for i in range(pivot + 1, last + 1):
            factor = system[pivot, i] / system[pivot, pivot]
            for j in range(i, last + 1):
                system[i, j] -= factor * system[pivot, j]
        if pivot == 1:
            error = system[last, last]
    weights = system[:, last].copy()
    for i in range(last - 1, 0, -1):
        for j in range(i + 1, last):
            weights[i] -= system[i, j] * weights[j]
        weights[i] /= system[i, i]
    moved, position = program.copy(), 2
    for node in range(len(moved)):
        if moved[node, 0] == CONSTANT:
            moved[node, 1] += weights[position] / weights[1]
            position += 1
    return moved, error, system[last, last]


def tune_constants(
    program: Floats,
    columns: Floats,
    target: Floats,
    box: Floats,
    *,
    max_evaluations: int,
    tolerance: float = 1e-6,
    goal: float = math.inf,
) -> tuple[Floats, int]:
    """Lower the linearly scaled error by Levenberg-Marquardt steps on the constants.

    No step puts a pole into a `box` that had none. It stops when a step promises less than the
    share `tolerance` of the error, or no mean squared error below `goal`.

    Returns:
        The best program met, and the number of evaluations spent.
    """
    if max_evaluations < 2 * EVALUATIONS_PER_STEP or CONSTANT not in program[:, 0].tolist():
        return program, 0
    guarded = is_defined(program, box)
    products = derivative_products(program, columns, target)
    spent, damping = EVALUATIONS_PER_STEP, _FIRST_DAMPING
    while spent + EVALUATIONS_PER_STEP <= max_evaluations and damping < _MAX_DAMPING:
        moved, error, expected = _propose(program, products, damping)
        if not expected < min(error * (1 - tolerance), goal * len(target)):
            break
        if not guarded or is_defined(moved, box):
            moved_products = derivative_products(moved, columns, target)
            spent += EVALUATIONS_PER_STEP
            if _propose(moved, moved_products, damping)[1] < error:
                program, products, damping = moved, moved_products, damping / 10
                continue
        damping = max(30 * damping, _FIRST_DAMPING)
    return program, spent
