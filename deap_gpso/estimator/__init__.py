"""Symbolic regression as a scikit-learn estimator."""

from deap_gpso.extras import needs_extra
from deap_gpso.regression.operators import Operator
from deap_gpso.stored.models import provide_old_modules

with needs_extra("SwarmRegressor"):
    from deap_gpso.estimator.regressor import SwarmRegressor
    from deap_gpso.regression.expression.formula import Formula

provide_old_modules(Formula)

__all__ = ["Formula", "Operator", "SwarmRegressor"]
