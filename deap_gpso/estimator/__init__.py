"""Symbolic regression as a scikit-learn estimator."""

from deap_gpso.estimator.regressor import SwarmRegressor
from deap_gpso.regression.formula import Formula

__all__ = ["Formula", "SwarmRegressor"]
