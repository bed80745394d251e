"""What `fit` prints and draws."""

import math
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from tabulate import tabulate

from deap_gpso.cli.fit_data import Rows
from deap_gpso.estimator import Formula, SwarmRegressor
from deap_gpso.regression.numeric.measurements import root_mean_square

_JSON_DIGITS = 15


def summary(model: SwarmRegressor, training: Rows, held_out: Rows) -> dict[str, Any]:
    """Return the result as plain data. An error is None where there is no row to measure it on."""
    linear = make_pipeline(MaxAbsScaler(), StandardScaler(), LinearRegression())  # squares overflow
    linear.fit(_dummies(training.X), training.y, linearregression__sample_weight=training.weights)

    def errors(predict: Any) -> dict[str, float | None]:
        return {"error": _error(predict, training), "held_out_error": _error(predict, held_out)}

    def described(formula: Formula) -> dict[str, Any]:
        text = formula.text(digits=_JSON_DIGITS)
        return {"formula": text, "size": formula.size, **errors(formula.predict)}

    return {
        "target": training.y.name,
        **described(model.formula_),
        "latex": model.latex(),
        "loss": model.loss_,
        "evaluations": model.n_evaluations_,
        "columns": list(training.X.columns),
        "rows": len(training.y),
        "held_out_rows": len(held_out.y),
        "front": [described(each) | {"chosen": each is model.formula_} for each in model.front_],
        "linear": errors(lambda X: linear.predict(_dummies(X))),
    }


def as_text(model: SwarmRegressor, result: dict[str, Any]) -> str:
    """Return the front as a table, and below it the chosen formula."""

    def errors(entry: dict[str, Any]) -> list[str]:
        values = entry["error"], entry["held_out_error"]
        return ["-" if value is None else f"{value:.4g}" for value in values]

    rows = [
        ["*" * entry["chosen"], formula.size, *errors(entry), formula]
        for formula, entry in zip(model.front_, result["front"], strict=True)
    ]
    table = tabulate(
        [*rows, ["", "", *errors(result["linear"]), "(a linear model of all the columns)"]],
        ["", "size", "error", "held out", "formula"],
        tablefmt="plain",
        disable_numparse=True,
        colalign=["left", "right", "right", "right", "left"],
    )
    indicators = [
        f"  {name} is 1 where {model.feature_names_in_[column]} is {level!r}, and else 0"
        for name, column, level in model.formula_.inputs
        if level is not None
    ]
    return "\n".join(
        [
            f"Fitted {result['rows']:,} rows with the {result['loss']} loss, and held out "
            f"{result['held_out_rows']:,}. Errors are root mean squares; * marks the choice.\n",
            table,
            f"\n{result['target']} = {model.formula_}",
            *indicators,
            f"\nLaTeX: {result['latex']}",
        ]
    )


def draw(figure: Any, model: SwarmRegressor, rows: Rows) -> None:
    """Draw the front beside the chosen formula's fit."""
    from deap_gpso import plot

    left, right = figure.subplots(1, 2)
    plot.front(model, ax=left)
    plot.fit(model.predict, rows.X, rows.y, ax=right)


def _dummies(X: pd.DataFrame) -> np.ndarray:
    return np.asarray(pd.get_dummies(X), float)


def _error(predict: Any, rows: Rows) -> float | None:
    if rows.y.empty:
        return None
    error = root_mean_square(predict(rows.X) - rows.y.to_numpy(), rows.weights.to_numpy())
    return error if math.isfinite(error) else None
