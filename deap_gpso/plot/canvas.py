"""What all pictures share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

# Users' names may hold `$` or `_`, which must not be read as mathematics.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#e69f00", "#009e73", "#777777"  # safe for colour-blind eyes


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6, 4)) -> Axes:
    """Return `ax`, or the axes of a new figure of `size` inches."""
    if ax is not None:
        return ax
    from matplotlib import pyplot  # it picks a backend, which callers with an ax do not need

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def scale_for(values: Any, span: float = 100) -> str:
    """Return "log" for positive values over `span` times apart, and otherwise "linear"."""
    return "log" if 0 < span * np.nanmin(values) < np.nanmax(values) else "linear"
