"""ε-lexicase selection for a whole swarm at once (La Cava, Spector and Danai, 2016)."""

import numpy as np
from numpy.typing import NDArray

DEEPEST = 52  # a float adds this many distinct powers of two exactly, in any order
_LARGEST = 1e300  # stands in for infinity, whose differences are NaN
_BLOCK = 256  # draws made together, which bounds the memory of a very large swarm


def passes(scores: NDArray[np.float64]) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """Tell which trees come within ε of the best on each case, and return each case's ε.

    ε is the case's median absolute deviation, so its scale does not matter. It is 0 for a case that
    is either right or wrong.

    Args:
        scores: A row for each tree and a column for each case. Larger is better, and NaN is worst.
    """
    scores = np.fmax(scores, -_LARGEST).clip(max=_LARGEST)
    epsilon = _low_median(np.abs(scores - _low_median(scores)))
    return scores >= scores.max(axis=0) - epsilon, epsilon


def select(
    passed: NDArray[np.bool_], depths: NDArray[np.int_], generator: np.random.Generator
) -> NDArray[np.intp]:
    """Return a row of `passed` for each of `depths`.

    A draw goes through that many cases in a random order. At each it keeps the rows that pass, if
    any do, and of those that are left the first wins. That is the first row whose passes, read in
    this order, make the largest binary number, so one matrix product makes all the draws.
    """
    cases = passed.shape[1]
    places, digits = np.arange(cases), passed.T.astype(float)
    winners = []
    for start in range(0, len(depths), _BLOCK):
        values = np.where(places < depths[start : start + _BLOCK, None], 0.5**places, 0)
        winners.append((generator.permuted(values, axis=1) @ digits).argmax(axis=1))
    return np.concatenate(winners)


def _low_median(columns: NDArray[np.float64]) -> NDArray[np.float64]:
    """Never a mean of two, which would blur right and wrong where half the trees are right."""
    return np.asarray(np.sort(columns, axis=0)[(len(columns) - 1) // 2])
