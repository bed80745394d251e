"""Every loss as weighted least squares: the weights that a good formula's residuals call for."""

import math
from typing import Any, NamedTuple

import numpy as np

from deap_gpso.regression.numeric.measurements import Measurements, Points
from deap_gpso.regression.types import Floats

ROBUST_LOSSES = ("absolute", "huber")

_HUBER_BEND = 1.345  # standard deviations; 95% as efficient as least squares under Gaussian noise
_OUTLIER, _SHOULDER = 5.0, 2.5  # standard deviations
_MOST_OUTLIERS = 0.08  # of the rows; more are a pattern to explain
_ROUNDING, _EXACT = 1e-15, 1e-12
_KNEES = (0, 0.1, 0.3, 0.6, 0.9)  # quantiles of the target, above which noise may grow with it
_TAILS = 8.0  # the degrees of freedom of Student's t, under which outliers have little say
_SURPRISE_OF_AN_OUTLIER = 10.0  # however far out it lies
_EVIDENCE, _EVIDENCE_A_ROW = 2.0, 0.08  # in log likelihood, that relative noise must show
_ROBUST_STEPS = 8
_MOST_JUDGED = 2000  # readings
_BOTH_SIGNS = 0.1  # of the rows, on each side of zero
_LEAST_NONZERO = 0.75  # of the rows


class Weighting(NamedTuple):
    """A loss as it applies to some measurements.

    Attributes:
        loss: Its name.
        factors: What to multiply each reading's residual by, with its weight and error bar.
        outliers: Whether each reading lies so far out that it is discounted.
        surprise: If the loss was chosen from a formula's residuals, minus their log likelihood.
    """

    loss: str
    factors: Floats
    outliers: Any
    surprise: float = -math.inf

    def points(self, data: Measurements) -> Points:
        """Return the measurements as weighted points."""
        return data.pooled(self.factors, self.loss == "logistic")


def resolved_loss(loss: str, data: Measurements) -> str:
    """Return what a loss means for a table, or raise `ValueError` if it does not suit it."""
    if loss == "logistic" and not data.is_binary:
        raise ValueError("Expected a target of 0s and 1s, with some of each, for loss='logistic'.")
    if loss in ("relative", "logistic") and data.sigma is not None:
        raise ValueError(f"sigma sets the size of the noise, as loss={loss!r} does. Drop one.")
    if loss == "relative" and not data.target.all():
        raise ValueError(
            "Expected a target without zeros for loss='relative', got "
            f"{data.copies[data.target == 0].sum()} of them. Drop those rows, or use loss='auto'."
        )
    if loss == "auto" and data.sigma is not None:
        return "squared"
    return "logistic" if loss == "auto" and data.is_binary else loss


def first_weighting(loss: str, data: Measurements) -> Weighting:
    """Return the weighting before any formula is known."""
    factors, sizes = data.factors, np.abs(data.target)
    has_one_sign = data.target.min() > 0 or data.target.max() < 0
    spans_decades = has_one_sign and all(
        np.quantile(each, 0.9) > 1000 * np.quantile(each, 0.1) for each in (sizes, sizes * factors)
    )
    if loss == "relative" or (loss == "auto" and spans_decades):
        loss, factors = "relative", factors * _inverse(sizes)
    return Weighting("squared" if loss == "auto" else loss, factors, np.zeros(len(sizes), bool))


def next_weighting(
    loss: str, data: Measurements, values: Floats, slopes: Floats, sharpness: float = 1.0
) -> Weighting:
    """Return the weighting under which least squares lowers the loss of a formula.

    Args:
        loss: One that `resolved_loss` gave.
        data: The measurements.
        values: The formula's, at each point.
        slopes: Its derivatives there by each constant. They may be left out of a long table.
        sharpness: Narrows the band of small residuals in which the absolute loss is squared.
    """
    if loss not in ("auto", *ROBUST_LOSSES):
        return first_weighting(loss, data)
    scale = 1 / max(np.abs(data.target).max(), 1e-300)
    target, predictions = data.target * scale, values[data.point] * scale
    residuals, factors = target - predictions, data.factors
    surprise = -math.inf
    if loss == "auto" and (np.abs(residuals) <= _EXACT * np.abs(target)).all():
        return first_weighting(loss, data)
    if loss == "auto":
        surprise, loss, factors, sizes, residuals = _likeliest_noise(
            target, predictions, slopes[:, data.point], factors
        )
    else:
        sizes = np.ones(len(target)) if data.sigma is None else data.sigma / data.sigma.max()
    rounding = _ROUNDING * np.abs(target) / sizes + 1e-300
    misses = np.abs(residuals) / sizes + rounding
    deviation = spread(misses) * math.sqrt(len(target) / max(len(target) - len(slopes), 1))
    # Among very many rows, Gaussian noise itself goes further.
    far = max(_OUTLIER, 1 + math.sqrt(2 * math.log(len(target))))
    limits = np.maximum(far * deviation, 100 * rounding)
    outliers = misses > limits
    if loss in ROBUST_LOSSES:
        bend = spread(misses) * (_HUBER_BEND if loss == "huber" else 0.5 / sharpness)
        return Weighting(loss, factors * np.sqrt(np.minimum(1, bend / misses)), outliers)
    if 0 < outliers.sum() <= _MOST_OUTLIERS * len(target):
        # A formula's own faults are largest at its extremes, and follow a column.
        shares = np.abs(residuals) / np.hypot(predictions, np.median(np.abs(target)) + 1e-300)
        outliers &= shares > _OUTLIER * spread(shares)
        outliers &= ~_in_a_run(data, np.sign(residuals) * (misses > _SHOULDER * deviation))
        if outliers.any():
            discounts = np.where(outliers, limits / misses, 1)
            return Weighting(f"robust {loss}", factors * discounts, outliers, surprise)
    return Weighting(loss, factors, np.zeros(len(target), bool), surprise)


def spread(misses: Floats) -> float:
    """Return the standard deviation of Gaussian noise, by a quantile that outliers leave alone."""
    return float(np.quantile(misses, 0.75)) / 1.15


def _likeliest_noise(
    target: Floats, predictions: Floats, slopes: Floats, factors: Floats
) -> tuple[float, str, Floats, Floats, Floats]:
    """Choose between even noise, and noise that grows with the prediction above some size.

    Weights may be counts of equal rows, or they may already tell each row's noise, so both readings
    compete. Weights of 1/σ² then explain the residuals, and no relative loss comes on top.

    Returns:
        The surprise, the loss, its factors, the size of each row's noise, and the residuals to
        expect under it.
    """
    residuals, sizes = target - predictions, np.abs(target[target != 0])
    even = np.ones(len(target))
    options = [("squared", even)]
    # Relative weights would soar where a formula crosses zero, and hide all that lies elsewhere.
    crosses_zero = all(
        np.mean(sign * values > 0) >= _BOTH_SIGNS
        for values in (target, predictions)
        for sign in (1, -1)
    )
    # Nor do they suit many exact zeros, which any formula near 0 would explain too well.
    if len(sizes) > _LEAST_NONZERO * len(target) and not crosses_zero:
        knees = np.unique(np.quantile(sizes, _KNEES))
        options += [("relative", _inverse(np.hypot(predictions, knee))) for knee in knees]
    judged = slice(_MOST_JUDGED)
    bar = max(_EVIDENCE, _EVIDENCE_A_ROW * len(target[judged]))
    found = []
    for loss, inverse in options:
        for noise in [1 / inverse, 1 / (inverse * factors)][: 1 + bool(np.ptp(factors))]:
            surprise, doubt, step = _surprise(residuals[judged], slopes[:, judged], noise[judged])
            surprise += bar * (loss == "relative")
            outcome = surprise, loss, factors * inverse, noise, residuals - step @ slopes
            found.append((surprise + doubt, outcome))
    return min(found, key=lambda each: each[0])[1]


def _surprise(residuals: Floats, slopes: Floats, noise: Floats) -> tuple[float, float, Floats]:
    """Judge noise of these sizes, once the constants have taken the linear step that suits it.

    Without that step, a fit under one loss would have residuals that confirm that loss.

    Returns:
        Minus the log likelihood; what the restricted likelihood (REML) adds to it, since constants
        follow the rows that count most; and the step.
    """
    residuals, slopes = residuals / noise, slopes / noise
    scales = np.abs(slopes).max(axis=1) + 1e-300
    basis, sizes, rotation = np.linalg.svd((slopes.T / scales), full_matrices=False)
    sizes = np.maximum(sizes, 1e-12)
    spare, trust = max(len(residuals) - len(slopes), 1), np.ones(len(residuals))
    for _ in range(_ROBUST_STEPS):
        along = np.linalg.solve((basis.T * trust) @ basis, (residuals * trust) @ basis)
        squares = (residuals - basis @ along) ** 2
        variance = float(trust @ squares) / spare + 1e-300
        trust = (_TAILS + 1) / (_TAILS + squares / variance)
    tails = (_TAILS + 1) / 2 * np.log1p(squares / variance / _TAILS)
    surprise = np.log(noise).sum() + len(residuals) / 2 * math.log(variance)
    surprise += np.minimum(tails, _SURPRISE_OF_AN_OUTLIER).sum()
    doubt = np.log(sizes * scales / math.sqrt(variance)).sum()
    return float(surprise), float(doubt), (along / sizes) @ rotation / scales


def _in_a_run(data: Measurements, sides: Floats) -> Any:
    """Mark the readings that miss on one side with their neighbours along a column, as a peak does.

    `sides` is 1 or -1 for a reading that misses by much, and else 0.
    """
    share = max(np.mean(sides > 0), np.mean(sides < 0))
    by_chance = math.log(10 * len(data.columns) * len(sides)) / -math.log(share)
    marked = np.zeros(len(sides), bool)
    for column in data.columns:
        order = column[data.point].argsort(kind="stable")
        runs = np.r_[0, np.diff(sides[order]) != 0].cumsum()
        marked[order] |= np.bincount(runs)[runs] >= max(by_chance, 3)
    return marked


def _inverse(sizes: Floats) -> Floats:
    inverse: Floats = 1 / np.maximum(sizes / sizes.max(), 1e-100)
    return inverse
