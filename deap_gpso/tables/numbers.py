"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Iterable

import pandas as pd

_MISSING = re.compile(r"|[-–—?.]|n/?a|n\.a\.|-?nan|null|none|#[\w/]+[!?]?", re.IGNORECASE)
_SPACES = " \u00a0\u202f\u2009'\u2019"  # between thousands
_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[-+−]?((\d+[{mark}]?\d*|[{mark}]\d+)(e[-+−]?\d+)?|inf|infinity"
        rf"|[1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+([{mark}]\d*)?)",
        re.IGNORECASE,
    )
    for mark, other in _OTHER_MARK.items()
}
_PLAIN = {
    mark: str.maketrans(mark + "−", ".-", other + _SPACES) for mark, other in _OTHER_MARK.items()
}
_CODE = re.compile(r"0\d+|\d{16,}")  # as a float it would lose digits
_LONGEST = 400


def is_missing(cell: str) -> bool:
    """Tell whether a cell among numbers stands for none, as NA and #DIV/0! do."""
    return bool(_MISSING.fullmatch(cell))


def is_number(cell: str, marks: Iterable[str] = ".,") -> bool:
    """Tell whether a cell is a number, with one of these decimal marks."""
    return len(cell) < _LONGEST and any(_NUMBER[mark].fullmatch(cell) for mark in marks)


def with_numbers(cells: pd.DataFrame, separator: str, decimal: str | None) -> pd.DataFrame:
    """Return the table with its columns of numbers as floats. An empty cell becomes NaN."""
    marks = {name: _possible_marks(column) for name, column in cells.items()}
    # A workbook stores its numbers as such, so they tell nothing of those that it holds as text.
    proven = {mark for mark in marks.values() if len(mark) == 1 and separator}
    if decimal is None and len(proven) == 1:
        (decimal,) = proven
    columns = {}
    for name, column in cells.items():
        if marks[name]:
            mark = marks[name] if len(marks[name]) == 1 else decimal
            plain = _PLAIN[mark or _customary_mark(column, separator)]
            columns[name] = [
                math.nan if is_missing(cell) else float(cell.translate(plain)) for cell in column
            ]
        else:
            columns[name] = column.mask(column == "")
    return pd.DataFrame(columns, index=cells.index)


def _possible_marks(column: pd.Series) -> str:
    """Return the decimal marks with which every cell is a number: none, one or both."""
    filled = [cell for cell in column.unique() if not is_missing(cell)]
    if not filled or (all(map(str.isdecimal, filled)) and any(map(_CODE.fullmatch, filled))):
        return ""
    return "".join(mark for mark in ".," if all(is_number(cell, mark) for cell in filled))


def _customary_mark(column: pd.Series, separator: str) -> str:
    """Settle 1.234 and 1,234 by the separator, where no number in the file does."""
    mark = "," if separator == ";" else "."
    for line, cell in column.items():
        if _OTHER_MARK[mark] in cell and not is_missing(cell):
            raise ValueError(
                f"In line {line}, {cell} in column {column.name!r} may have decimals or thousands. "
                "Save the numbers without thousands separators, or name the decimal mark: fit and "
                "predict take --decimal . or --decimal ,"
            )
    return mark
