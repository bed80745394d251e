"""Pictures of a regression."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from deap_gpso.plot.canvas import BLUE, GREY, ORANGE, PLAIN_TEXT, axes_or_new, scale_for


def fit(predict: Callable[[Any], Any], X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a model on its data: its curve over one numeric column, or else predicted by observed.

    Examples:
        >>> ax = fit(lambda X: 2 * X[:, 0], np.array([[1.0], [2.0], [3.0]]), [2.1, 3.9, 6.0])

    Args:
        predict: A function of a table like `X`, such as a `SwarmRegressor`'s `predict`.
        X: An array or data frame of shape (rows, columns).
        y: One number for each row.
        ax: Where to draw.
    """
    table, name = np.asarray(X), str(getattr(y, "name", None) or "y")
    if table.ndim != 2 or len(table) != len(y):
        raise ValueError(f"Expected X of shape ({len(y)}, columns), got {table.shape}.")
    ax = axes_or_new(ax, (5, 4))
    kinds = [dtype.kind for dtype in getattr(X, "dtypes", [table.dtype])]
    if table.shape[1] == 1 and kinds[0] in "iuf":
        table = table.astype(float)
        grid = np.linspace(table.min(), table.max(), 300)[:, np.newaxis]
        columns = getattr(X, "columns", None)
        ax.scatter(table, y, s=14, c=BLUE, label="data")
        ax.set_ylim(ax.get_ylim())  # a pole between the points must not flatten the picture
        curve = predict(grid if columns is None else type(X)(grid, columns=columns))
        ax.plot(grid, curve, color=ORANGE, label="formula")
        labels = "x" if columns is None else str(columns[0]), name
    else:
        ax.scatter(y, predict(X), s=12, c=BLUE, alpha=0.6, edgecolors="none")
        ax.axline((np.mean(y), np.mean(y)), slope=1, color=GREY, linewidth=1, label="exact")
        labels = f"observed {name}", f"predicted {name}"
    ax.set_xlabel(labels[0], **PLAIN_TEXT)
    ax.set_ylabel(labels[1], **PLAIN_TEXT)
    ax.legend()
    return ax


def front(regressor: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a fitted `SwarmRegressor`'s front of error against size, and mark its choice."""
    sizes = [formula.size for formula in regressor.front_]
    errors = [formula.error for formula in regressor.front_]
    ax = axes_or_new(ax, (5, 4))
    ax.step(sizes, errors, "o-", where="post", color=BLUE, markersize=4, label="front")
    chosen = regressor.formula_
    ax.scatter(chosen.size, chosen.error, marker="*", s=220, c=ORANGE, label="chosen", zorder=3)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="nodes", ylabel="root mean squared error", yscale=scale_for(errors))
    ax.legend()
    return ax
