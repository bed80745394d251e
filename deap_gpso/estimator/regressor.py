"""The scikit-learn estimator."""

import math
from collections import Counter
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from deap_gpso.checks import check_count
from deap_gpso.extras import needs_extra
from deap_gpso.problems.regression import DEFAULT_FUNCTIONS
from deap_gpso.regression.kernels import Floats
from deap_gpso.regression.operators import OPERATORS
from deap_gpso.regression.table import read_columns, read_target

with needs_extra("SwarmRegressor"):
    from joblib import effective_n_jobs
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils import check_array, check_random_state, column_or_1d
    from sklearn.utils.validation import check_is_fitted, validate_data

    from deap_gpso.regression.fitting import SCALING_NODES, Settings, fit_formulas


class SwarmRegressor(RegressorMixin, BaseEstimator):
    """Find a formula for a table with a particle swarm. The columns need no scaling.

    Examples:
        >>> X = np.random.default_rng(0).uniform(1, 5, (50, 2))
        >>> model = SwarmRegressor(random_state=0).fit(X, 2 + 3 * X[:, 0] / X[:, 1])
        >>> print(model.sympy().evalf(4))
        3.0*x0/x1 + 2.0

    Args:
        max_evaluations: The most passes of a tree over the rows, those that tune constants
            included. The search ends sooner if a formula fits exactly.
        max_time: The most seconds to search for, or None. A search that it ends is not repeatable.
        max_size: The most nodes in a formula's tree, its intercept and slope included.
        functions: Names out of add, sub, mul, div, square, sqrt, log, exp, sin, cos and tanh;
            add and mul must be among them.
        max_samples: The most rows that the search looks at. The constants of its formulas are
            then tuned on all rows.
        n_jobs: Threads that score trees, as in scikit-learn. They do not change the result, and
            pay only when the search looks at many rows.
        random_state: A seed, a `numpy.random.RandomState`, or None for a fresh seed. The global
            generators are left as they were found.

    Attributes:
        formula_: The `Formula` that predicts: the member of the front with the best balance of
            error and size.
        front_: A `Formula` for each size that lowered the training error, the smallest first.
        tree_: The DEAP tree of `formula_`.
        pset_: The primitive set with which `gp.compile` runs that tree.
        n_evaluations_: The evaluations spent.
        n_features_in_: The number of columns.
        feature_names_in_: Their names, if the table had names that are all text.
    """

    def __init__(
        self,
        *,
        max_evaluations: int = 150_000,
        max_time: float | None = None,
        max_size: int = 50,
        functions: Sequence[str] = DEFAULT_FUNCTIONS,
        max_samples: int = 4_000,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.max_evaluations = max_evaluations
        self.max_time = max_time
        self.max_size = max_size
        self.functions = functions
        self.max_samples = max_samples
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Search for a formula that gives `y` from the columns of `X`."""
        settings = self._settings()
        X = _as_table(X)
        columns = read_columns(X)
        validate_data(self, X, y, skip_check_array=True)
        if np.asarray(y).ndim == 2:
            y = column_or_1d(y, warn=True)
        target = read_target(y, columns.shape[1])
        names = getattr(self, "feature_names_in_", None)
        fit = fit_formulas(columns, target, None if names is None else names.tolist(), settings)
        self.front_, self.formula_, self.pset_, self.n_evaluations_ = fit
        self.tree_ = self.formula_.tree
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Return the formula's value for each row of `X`."""
        check_is_fitted(self, "formula_")
        X = _as_table(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        return self.formula_.predict(X)

    def sympy(self) -> Any:
        """Return the formula as a sympy expression, in the table's column names and units."""
        check_is_fitted(self, "formula_")
        return self.formula_.sympy()

    def latex(self, *, digits: int = 4) -> str:
        """Return the formula as LaTeX, with its numbers rounded to `digits` significant digits."""
        check_is_fitted(self, "formula_")
        return self.formula_.latex(digits=digits)

    def _settings(self) -> Settings:
        seconds = math.inf if self.max_time is None else self.max_time
        if not isinstance(seconds, Real) or not float(seconds) > 0:
            raise ValueError(f"Expected max_time to be seconds above 0, or None, got {seconds!r}.")
        names = set(self.functions) if np.iterable(self.functions) else set()
        if not {"add", "mul"} <= names <= set(OPERATORS):
            raise ValueError(
                f"Expected functions to be a list of names out of {', '.join(OPERATORS)}, got "
                f"{self.functions!r}. Every formula needs add and mul for its coefficients."
            )
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs):
            raise ValueError(
                f"Expected n_jobs to be a count of threads, -1 or None, got {self.n_jobs!r}."
            )
        # For None, scikit-learn would hand out numpy's global generator.
        fresh = self.random_state is None
        generator = np.random.RandomState() if fresh else check_random_state(self.random_state)
        return Settings(
            max_evaluations=check_count("max_evaluations", self.max_evaluations, 100),
            max_time=float(seconds),
            max_size=check_count("max_size", self.max_size, SCALING_NODES + 1),
            max_samples=check_count("max_samples", self.max_samples, 10),
            functions=sorted(self.functions, key=str),
            threads=effective_n_jobs(self.n_jobs),
            seed=int(generator.randint(2**31 - 1)),
        )


def _as_table(X: Any) -> Any:
    """Check the shape of `X`, and leave its cells to `read_columns`, whose errors name a column."""
    if not hasattr(X, "columns"):
        return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    if repeated := [name for name, count in Counter(X.columns).items() if count > 1]:
        raise ValueError(
            f"Expected unique column names, got {repeated} more than once. Rename those columns, "
            "so that the formula can tell them apart."
        )
    return X
