"""Symbolic regression as a scikit-learn estimator."""

from deap_gpso.extras import needs_extra
from deap_gpso.regression.operators import Operator

with needs_extra("SwarmRegressor"):
    from deap_gpso.estimator.formula import Formula
    from deap_gpso.estimator.regressor import SwarmRegressor

__all__ = ["Formula", "Operator", "SwarmRegressor"]
