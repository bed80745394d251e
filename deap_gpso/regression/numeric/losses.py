"""Every loss as weighted least squares: the weights that a good formula's residuals call for."""

import math

import numpy as np

from deap_gpso.regression.types import Floats

LOSSES = ("auto", "squared", "relative", "absolute", "huber")

_HUBER_BEND = 1.345  # standard deviations; 95% as efficient as least squares under Gaussian noise
_OUTLIER = 5.0  # standard deviations
_MOST_OUTLIERS = 0.08  # of the rows; more are a pattern to explain
_ROUNDING = 1e-15


def first_factors(loss: str, target: Floats) -> tuple[Floats, str]:
    """Return what to multiply each residual by before any formula is known, and the loss's name."""
    sizes = np.abs(target)
    if loss == "relative" and not sizes.all():
        raise ValueError(
            f"Expected a target without zeros for loss='relative', got {np.sum(sizes == 0)} of "
            "them. Drop those rows, or use loss='auto'."
        )
    one_sign = target.min() > 0 or target.max() < 0
    spans_decades = one_sign and np.quantile(sizes, 0.9) > 1000 * np.quantile(sizes, 0.1)
    if loss == "relative" or (loss == "auto" and spans_decades):
        return _inverse(sizes), "relative"
    return np.ones(len(target)), "squared" if loss == "auto" else loss


def next_factors(
    loss: str, target: Floats, predictions: Floats, sharpness: float = 1.0
) -> tuple[Floats, str]:
    """Return what to multiply each residual by, given a formula's predictions.

    Least squares with these factors lowers the loss. `sharpness` narrows the band of small
    residuals in which the absolute loss is taken as squared.
    """
    if loss in ("squared", "relative"):
        return first_factors(loss, target)
    misses = np.abs(target - predictions) + _ROUNDING * np.abs(target) + 1e-300
    if loss != "auto":
        bend = _spread(misses) * (_HUBER_BEND if loss == "huber" else 0.5 / sharpness)
        return np.sqrt(np.minimum(1, bend / misses)), loss
    factors, name = _likeliest_noise(target, predictions, misses)
    misses *= factors
    limits = np.maximum(_OUTLIER * _spread(misses), 100 * _ROUNDING * np.abs(target) * factors)
    if 0 < np.sum(misses > limits) <= _MOST_OUTLIERS * len(target):
        return factors * np.minimum(1, limits / misses), f"robust {name}"
    return factors, name


def _likeliest_noise(target: Floats, predictions: Floats, misses: Floats) -> tuple[Floats, str]:
    """Choose between even noise, and noise that grows with the prediction above some size."""

    def surprise(sizes: Floats) -> float:  # under Student's t, so that outliers have little say
        spread = _spread(misses / sizes)
        tails = np.log(np.hypot(1, 0.6 * misses / sizes / spread))
        return float(np.log(sizes).mean() + math.log(spread) + 5 * tails.mean())

    sizes = np.abs(target[target != 0])
    knees = np.quantile(sizes, [0, 0.1, 0.3, 0.6, 0.9])
    likeliest = min((np.hypot(predictions, knee) for knee in knees), key=surprise)
    even = np.full(len(target), sizes.max())
    if surprise(even) - surprise(likeliest) > max(0.08, 8 / len(target)):
        return _inverse(likeliest), "relative"
    return np.ones(len(target)), "squared"


def _spread(misses: Floats) -> float:
    """Return the standard deviation of Gaussian noise, by a quantile that outliers leave alone."""
    return float(np.quantile(misses, 0.75)) / 1.15


def _inverse(sizes: Floats) -> Floats:
    inverse: Floats = 1 / np.maximum(sizes / sizes.max(), 1e-100)
    return inverse
