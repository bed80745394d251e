"""The losses of `Supervised`. Each takes arrays of outputs and targets, and gives each row's."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from deap_gpso.supervised.columns import Floats

Loss: TypeAlias = Callable[[Any, Any], Any]


def squared(outputs: Floats, targets: Floats) -> Floats:
    """Return the squared differences."""
    residuals = outputs - targets
    residuals *= residuals
    return residuals


def absolute(outputs: Floats, targets: Floats) -> Floats:
    """Return the absolute differences."""
    return np.abs(outputs - targets)


def wrong(outputs: Any, targets: Any) -> Floats:
    """Return 1 where the output is not the target's class, and NaN where it is NaN."""
    return np.where(outputs != outputs, np.nan, outputs != targets)


def log(outputs: Floats, targets: Floats) -> Floats:
    """Return the log loss of outputs that are the log-odds of class 1."""
    losses: Floats = np.logaddexp(0, np.where(targets, -outputs, outputs))
    return losses


LOSSES: dict[str, Loss] = {"squared": squared, "absolute": absolute, "wrong": wrong, "log": log}
