"""Columns of a table that was read from a file, by the names that a user types."""

import difflib
import unicodedata

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from deap_gpso.tables.numbers import is_missing, is_number


def find_column(table: pd.DataFrame, name: str) -> str:
    """Return the table's spelling of a name, which may differ in case and spacing."""
    if name in table.columns:
        return name
    alike = [column for column in table.columns if loosely(column) == loosely(name)]
    if len(alike) == 1:
        return str(alike[0])
    names = {loosely(column): column for column in table.columns}
    nearest = [key for key in names if key.startswith(loosely(name))]
    nearest += difflib.get_close_matches(loosely(name), names)
    hint = f"Did you mean {names[nearest[0]]!r}? " if nearest else ""
    raise ValueError(
        f"There is no column {name!r}. {hint}The columns are {list(table.columns)!s:.300}."
    )


def numbers_in(table: pd.DataFrame, name: str) -> NDArray[np.float64]:
    """Return a column's numbers, with NaN for an empty cell, or name the line that holds text."""
    column = table[find_column(table, name)]
    if column.dtype.kind != "f":
        column = column.mask(column.fillna("").map(is_missing))
        text = column.dropna()
        # Where every cell is a number of some kind, blame those with the rarer decimal mark.
        mark = max(".,", key=lambda mark: sum(is_number(cell, mark) for cell in text))
        for line, cell in text.items():
            if not is_number(cell, mark):
                raise ValueError(
                    f"Expected numbers in column {column.name!r}, got {cell!r:.40} in line {line}. "
                    "Correct the cell. A unit belongs in the column's name, not in or above its "
                    "numbers."
                )
    return np.array(column, float)


def loosely(text: str) -> str:
    """Return what is left of a name without its case, its spacing and a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")
