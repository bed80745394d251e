"""A linear formula with shrunk coefficients, for tables too short to choose among their columns."""

import numpy as np

from deap_gpso.regression.search.scoring import Candidate, Scorer
from deap_gpso.regression.search.terms import call

_ROWS_A_COLUMN = 5  # with more, a choice of columns predicts as well and reads better
_PENALTIES = np.logspace(-2, 2, 13)
_MOST_ERROR = 0.7  # above it, a formula of every column is hardly better than the mean


def ridge_candidate(scorer: Scorer) -> Candidate | None:
    """Return the ridge regression on as many columns as fit, with the best leave-one-out error.

    Nothing in it is chosen to suit the rows but one penalty, so it costs nothing.
    """
    language, names = scorer.language, list(scorer.language.varying)
    most = (language.max_size - 1) // 4
    if not 2 < len(names) <= 2 * most or not 10 <= scorer.rows < _ROWS_A_COLUMN * len(names):
        return None
    target, factors = scorer.table[-2:]
    shares = factors**2 / np.sum(factors**2)
    residuals = (target - shares @ target) * factors
    while True:
        columns = scorer.table[[int(name[1:]) for name in names]]
        centred = (columns - (columns @ shares)[:, np.newaxis]) * factors
        scales = np.sqrt(np.mean(centred**2, axis=1))
        left, sizes, right = np.linalg.svd(centred.T / scales, full_matrices=False)
        kept = sizes**2 / (sizes**2 + _PENALTIES[:, np.newaxis])
        misses = residuals - (kept * (residuals @ left)) @ left.T
        left_out = np.sum((misses / (1 - shares - kept @ left.T**2)) ** 2, axis=1)
        best = int(np.argmin(left_out))
        slopes = (sizes / (sizes**2 + _PENALTIES[best]) * (residuals @ left)) @ right
        if len(names) <= most:
            break
        del names[np.argmin(np.abs(slopes))]
    slopes /= scales
    intercept = float(shares @ (target - slopes @ columns))
    terms = language.simplify(
        (((), intercept), *zip(map(call, names), slopes.tolist(), strict=True))
    )
    nodes = tuple(language.write(terms))
    score = scorer.plain_score(float(left_out[best]), 0.0)
    found = Candidate(
        terms, nodes, float(np.sum(misses[best] ** 2)), 0.0, score, float(left_out[best])
    )
    return found if len(nodes) <= language.max_size and left_out[best] < _MOST_ERROR else None
