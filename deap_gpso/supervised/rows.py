"""Reading rows and targets as columns, or an error that names the row at fault."""

from collections.abc import Sequence
from numbers import Number
from operator import itemgetter
from typing import Any

import numpy as np

from deap_gpso.supervised.columns import (
    DTYPES,
    EXACT,
    Column,
    as_column,
    column_of,
    packed_if_binary,
)

_KINDS = {"f": float, "i": int, "u": int, "b": bool}


def read_rows(X: Any, pset: Any, names: Sequence[Any] = ()) -> list[Column]:
    """Return a column for each argument of a set. A data frame with all `names` is read by name."""
    width = len(pset.arguments)
    labels: Sequence[Any] = range(width)
    columns: Sequence[Any]
    if hasattr(X, "columns"):
        given = list(X.columns)
        labels = next((it for it in (names, pset.arguments) if it and set(it) <= set(given)), given)
        if (
            names
            and labels is not names
            and isinstance(names[0], str)
            and isinstance(given[0], str)
        ):
            missing = [name for name in names if name not in given]
            raise ValueError(
                f"Expected the columns of the training rows, but {missing} are missing."
            )
        _check_width(len(labels), width, "the data frame")
        columns = [X[label].to_numpy() for label in labels]
    else:
        columns = _transpose(X, width)
    if not columns or not len(columns[0]):
        raise ValueError("Expected X to have at least one row and one column, but it is empty.")
    return [
        _read_column(cells, f"column {label!r} of X", kind)
        for cells, label, kind in zip(columns, labels, pset.ins, strict=True)
    ]


def read_targets(y: Any, rows: int) -> Column:
    """Return the column of the targets."""
    cells = np.asanyarray(y) if hasattr(y, "__array__") else _as_list(y, "y")
    if isinstance(cells, np.ndarray) and cells.ndim != 1:
        if cells.shape[1:] != (1,):
            raise ValueError(f"Expected one target in each row of y, got the shape {cells.shape}.")
        cells = cells[:, 0]
    elif (
        isinstance(cells, list)
        and set(map(type, cells)) - DTYPES.keys()
        and any(map(_is_row, cells))
    ):
        for row, cell in enumerate(cells):
            if not _is_row(cell) or len(cell) != 1:
                raise ValueError(f"Expected one target in {_place('y', row)}, got {cell!r:.40}.")
        cells = [cell[0] for cell in cells]
    if len(cells) != rows:
        row = min(rows, len(cells))
        raise ValueError(
            f"Expected a target for each of the {rows} rows of X, got {len(cells)}, so that "
            f"row {row} (counted from 0) has no {'target' if row < rows else 'inputs'}."
        )
    return _read_column(cells, "y", str)


def _transpose(X: Any, width: int) -> Sequence[Any]:
    if hasattr(X, "__array__") and np.ndim(X) in (1, 2) and np.asanyarray(X).dtype != object:
        table = np.asanyarray(X).view(np.ma.MaskedArray if np.ma.isMaskedArray(X) else np.ndarray)
        table = table[:, None] if table.ndim == 1 else table
        _check_width(table.shape[1], width, "row 0 of X")
        return list(table.T)
    rows = _as_list(X, "X")
    if not set(map(type, rows)) <= {list, tuple}:
        rows = [row if _is_row(row) else (row,) for row in rows]
    if set(map(len, rows)) != {width}:
        for index, row in enumerate(rows):
            _check_width(len(row), width, _place("X", index))
    return [list(map(itemgetter(place), rows)) for place in range(width)]


def _as_list(values: Any, name: str) -> list[Any]:
    if isinstance(values, str | dict | set) or not hasattr(values, "__iter__"):
        raise TypeError(f"Expected {name} as a list, an array or a data frame, got {values!r:.60}.")
    return list(values)


def _is_row(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _check_width(given: int, width: int, place: str) -> None:
    if given != width:
        raise ValueError(
            f"Expected {width} value(s) in each row, one for each argument of the primitive set, "
            f"got {given} in {place}. X has a row for each case, without its target."
        )


def _place(name: str, row: int) -> str:
    return f"row {row} (counted from 0) of {name}"


def _read_column(cells: Any, name: str, expected: type) -> Column:
    """numpy's numbers become Python's, on which a protected division works as it was written."""
    kind = _KINDS.get(cells.dtype.kind) if type(cells) is np.ndarray else None
    if kind is float or kind is bool or (kind is int and np.abs(cells, dtype=float).max() < EXACT):
        column = Column(cells.astype(kind), kind)
    else:
        cells = cells.tolist() if isinstance(cells, np.ndarray) else cells
        column = as_column(column_of(cells), len(cells))
        if column.kind not in (float, int, bool):
            cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
            column = as_column(column_of(cells), len(cells))
    if column.kind is object:
        missing = np.array([_is_missing(cell) for cell in cells])
    else:
        missing = np.isnan(column.values)
    if missing.any():
        raise ValueError(
            f"Expected a value in {_place(name, int(missing.argmax()))}, but it is missing. Drop "
            "such rows or fill them in, for instance with sklearn.impute.SimpleImputer."
        )
    if column.kind is object:
        _refuse_stray_text(cells, name, expected)
    return packed_if_binary(column)


def _is_missing(cell: Any) -> bool:
    if cell is None or type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return True
    return isinstance(cell, float) and cell != cell


def _refuse_stray_text(cells: list[Any], name: str, expected: type) -> None:
    """Text such as "?" among numbers, or numbers that were never converted, fail on every tree."""
    texts = [row for row, cell in enumerate(cells) if isinstance(cell, str)]
    if not texts:
        return
    words = [row for row in texts if not _is_numeral(cells[row])]
    has_numbers = any(isinstance(cell, Number) for cell in cells)
    is_text = expected is str or (len(words) == len(texts) and not issubclass(expected, Number))
    if has_numbers or not is_text:
        row = (words or texts)[0]
        raise ValueError(
            f"Expected a number in {_place(name, row)}, got the text {cells[row]!r:.40}. Convert "
            "the column to numbers, or give its argument the type str in a typed set."
        )


def _is_numeral(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
