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


def read_weights(weights: Any, rows: int) -> Floats:
    """Return a weight for each row; 1 if there are none."""
    if np.ma.is_masked(weights):
        raise ValueError("Expected sample_weight to have no masked value. Give such rows 0.")
    found = np.ones(rows) if weights is None else np.asarray(weights, float)
    if found.shape != (rows,):
        raise ValueError(
            f"Expected one sample weight for each of the {rows} rows, got shape {found.shape}."
        )
    if not (np.isfinite(found).all() and found.min() >= 0 and found.any()):
        raise ValueError(
            "Expected sample weights that are finite, not negative, and not all zero, got values "
            f"from {found.min()} to {found.max()}."
        )
    return found


def read_sigma(sigma: Any, weights: Floats) -> Floats | None:
    """Return an error bar for each row that has a weight, or None if there are none."""
    if sigma is None:
        return None
    cells = _with_mask(sigma)
    if cells.shape not in ((), weights.shape):
        raise ValueError(
            f"Expected sigma to be one number, or one for each of the {len(weights)} rows, got "
            f"shape {cells.shape}."
        )
    found = _read_numbers(cells if cells.ndim else np.full(len(weights), sigma), "sigma")
    if (is_wrong := (found <= 0) & (weights > 0)).any():
        raise ValueError(
            f"Expected sigma to be above 0, got {found[is_wrong][0]:g} in row {is_wrong.argmax()} "
            "(counted from 0). No measurement is exact: use the error bar of a similar row."
        )
    return found


def read_held_out(held_out: Any, weights: Floats) -> Any:
    """Return for each row whether it is held out, or None."""
    if held_out is None:
        return None
    found = np.asarray(held_out)
    if found.dtype != bool or found.shape != weights.shape:
        raise ValueError(
            f"Expected held_out to be True or False for each of the {len(weights)} rows, got "
            f"{found.dtype} of shape {found.shape}."
        )
    if not weights[~found].any():
        raise ValueError("Expected held_out to leave some rows to fit.")
    return found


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
