"""Pictures of a regression."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from deap_gpso.plot.canvas import BLUE, GREEN, GREY, ORANGE, PLAIN_TEXT, axes_or_new, scale_for

_CURVE_POINTS = 1000


def fit(
    predict: Callable[[Any], Any], X: Any, y: Any, *, sigma: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw a model on its data: its curve over one numeric column, or else predicted by observed.

    Examples:
        >>> ax = fit(lambda X: 2 * X[:, 0], np.array([[1.0], [2.0], [3.0]]), [2.1, 3.9, 6.0])

    Args:
        predict: A function of a table like `X`, such as a `SwarmRegressor`'s `predict`.
        X: An array or data frame of shape (rows, columns).
        y: One number for each row.
        sigma: The error bars of `y`.
        ax: Where to draw.
    """
    x, name = _only_column(X, y), _name_of(y)
    ax = axes_or_new(ax, (5, 4))
    if x is None:
        predictions = predict(X)
        _draw_rows(ax, y, predictions, xerr=sigma)
        ax.axline((np.mean(y), np.mean(y)), slope=1, color=GREY, linewidth=1, label="exact")
        labels = f"observed {name}", f"predicted {name}"
    else:
        _draw_rows(ax, x, y, yerr=sigma, label="data")
        ax.set(xscale=_scale_of(x), ylim=ax.get_ylim())  # a pole must not flatten the picture
        spaced = np.geomspace if ax.get_xscale() == "log" else np.linspace
        grid = spaced(x.min(), x.max(), _CURVE_POINTS)[:, np.newaxis]
        columns = getattr(X, "columns", None)
        curve = predict(grid if columns is None else type(X)(grid, columns=columns))
        ax.plot(grid, curve, color=ORANGE, label="formula")
        labels = "x" if columns is None else str(columns[0]), name
    ax.set_xlabel(labels[0], **PLAIN_TEXT)
    ax.set_ylabel(labels[1], **PLAIN_TEXT)
    ax.legend()
    return ax


def residuals(
    predict: Callable[[Any], Any], X: Any, y: Any, *, sigma: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw observed minus predicted values over one numeric column, or else over the predictions.

    With `sigma`, they are in units of the error bars. The arguments are those of `fit`.
    """
    x, predictions = _only_column(X, y), np.asarray(predict(X))
    misses = (np.asarray(y) - predictions) / (1 if sigma is None else np.asarray(sigma))
    ax = axes_or_new(ax, (5, 2))
    ax.axhline(0, color=GREY, linewidth=1)
    _draw_rows(ax, predictions if x is None else x, misses)
    label = f"predicted {_name_of(y)}" if x is None else str(getattr(X, "columns", "x")[0])
    ax.set_xlabel(label, **PLAIN_TEXT)
    ax.set_xscale("linear" if x is None else _scale_of(x))
    ax.set_ylabel("residual" if sigma is None else "residual / error bar")
    return ax


def front(regressor: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a fitted `SwarmRegressor`'s front of error against size, and mark its choice."""
    found = [formula for formula in regressor.front_ if not formula.is_start]
    ax = axes_or_new(ax, (5, 4))
    sizes, errors = [each.size for each in found], [each.error for each in found]
    ax.step(sizes, errors, "o-", where="post", color=BLUE, markersize=4, label="front")
    if starts := [(each.size, each.error) for each in regressor.front_ if each.is_start]:
        x, y = zip(*starts, strict=True)
        ax.scatter(x, y, marker="s", c=GREEN, label="start", zorder=4)
    errors = [each.error for each in regressor.front_]
    chosen = regressor.formula_
    ax.scatter(chosen.size, chosen.error, marker="*", s=220, c=ORANGE, label="chosen", zorder=3)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="nodes", ylabel="root mean squared error", yscale=scale_for(errors))
    ax.legend()
    return ax


def _only_column(X: Any, y: Any) -> Any:
    """Return a table's one column if it holds numbers, or None."""
    table = np.asarray(X)
    if table.ndim != 2 or len(table) != len(y):
        raise ValueError(f"Expected X of shape ({len(y)}, columns), got {table.shape}.")
    kinds = [dtype.kind for dtype in getattr(X, "dtypes", [table.dtype])]
    return table[:, 0].astype(float) if table.shape[1] == 1 and kinds[0] in "iuf" else None


def _name_of(y: Any) -> str:
    return str(getattr(y, "name", None) or "y")


def _scale_of(x: Any) -> str:
    """A series of dilutions crowds one end of a linear axis."""
    return scale_for(x) if np.median(np.unique(x)) < x.max() / 10 else "linear"


def _draw_rows(ax: Axes, x: Any, y: Any, **options: Any) -> None:
    ax.errorbar(x, y, fmt="o", color=BLUE, markersize=3.5, alpha=0.7, linewidth=1, **options)
