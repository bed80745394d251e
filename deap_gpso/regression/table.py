"""Users' tables as finite float64 columns, or an error that names the cell at fault."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_gpso.regression.types import Floats


class CellError(ValueError, TypeError):
    """A cell is no finite number. numpy and scikit-learn raise either base class for this."""


def read_columns(X: Any, *, width: int | None = None) -> Floats:
    """Return a copy of a table of shape (rows, columns), laid out column by column."""
    cells = _with_mask(X)
    if cells.ndim != 2 or not cells.size:
        raise ValueError(
            f"Expected X of shape (rows, columns), none of them 0, got shape {cells.shape}. "
            "Reshape your data; for a single column, use X.reshape(-1, 1)."
        )
    if width not in (None, cells.shape[1]):
        raise ValueError(
            f"Expected the {width} columns of the training table, got {cells.shape[1]}. "
            "Pass the same columns, in the same order."
        )
    names: Sequence[Any] = list(getattr(X, "columns", range(cells.shape[1])))
    columns = np.empty(cells.shape[::-1])
    for index, name in enumerate(names):
        columns[index] = _read_numbers(cells[:, index], f"column {name!r} of X")
    return columns


def read_target(y: Any, rows: int) -> Floats:
    """Return a copy of the target, which must have one number for each row."""
    cells, name = _with_mask(y), getattr(y, "name", None)
    if cells.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"Expected y to hold one number for each of the {rows} rows of X, got shape "
            f"{cells.shape}. For several targets, fit one formula to each."
        )
    return _read_numbers(cells.ravel(), "y" if name is None else f"y (column {name!r})")


def in_order(X: Any, names: Sequence[Any]) -> Any:
    """Return a data frame's columns of these names. Where either side has none, X is as it was."""
    given = list(getattr(X, "columns", ()))
    if not names or not given or given == list(names):
        return X
    missing = [name for name in names if name not in given]
    if not missing:
        return X[list(names)]
    if isinstance(names[0], str) and isinstance(given[0], str):
        raise ValueError(f"Expected the columns of the training table, but {missing} are missing.")
    return X


def _with_mask(values: Any) -> Any:
    return values if np.ma.is_masked(values) else np.asarray(values)


def _read_numbers(cells: Any, place: str) -> Floats:
    if np.ma.is_masked(cells):
        raise CellError(
            f"Expected numbers in {place}, got a masked value in row {cells.mask.argmax()} "
            "(counted from 0). Drop such rows or fill them in."
        )
    if cells.dtype.kind in "cmM":
        kind = "Complex data" if cells.dtype.kind == "c" else "Dates and durations are"
        raise CellError(
            f"{kind} not supported: expected real numbers in {place}, got {cells.dtype}. "
            "Convert the column to numbers, or drop it."
        )
    try:
        numbers: Floats = cells.astype(float)
    except (TypeError, ValueError, OverflowError):
        numbers = np.array(
            [_read_cell(cell, row, place) for row, cell in enumerate(cells.tolist())]
        )
    finite = np.isfinite(numbers)
    if not finite.all():
        row = int(finite.argmin())
        shown = "NaN" if np.isnan(numbers[row]) else numbers[row]
        raise CellError(
            f"Expected finite numbers in {place}, got {shown} in row {row} (counted from 0). "
            "Drop such rows or fill them in, for instance with sklearn.impute.SimpleImputer."
        )
    return numbers


def _read_cell(cell: Any, row: int, place: str) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError) as error:
        raise CellError(
            f"Expected numbers in {place}, got {cell!r:.40} in row {row} (counted from 0): "
            f"{error!s:.80}. Correct the cell, encode the column as numbers, or drop it."
        ) from None
