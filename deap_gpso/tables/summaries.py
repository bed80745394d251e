"""The rows of a table that are no data: totals, means and deviations, and notes below them."""

import re
import warnings

import numpy as np
import pandas as pd

from deap_gpso.tables.columns import listed
from deap_gpso.tables.numbers import is_number

_ENDING = r"\.? ?(\(.*\)|%)?:?"
_SUMMARY = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt|mean|average|avg|mittelwert|median|variance"
    rf"|(std?|standard)\.? ?(dev(iation)?(\.[sp])?|err(or)?)){_ENDING}",
    re.IGNORECASE,
)
# These may also be a state, a country or a name, so they count only beside one of the above.
_SHORT_SUMMARY = re.compile(
    rf"%? ?(std|r?s\.?d|s\.?e(\.?m)?|cv|var|min(imum)?|max(imum)?|range|count|n){_ENDING}",
    re.IGNORECASE,
)


def without_summaries(body: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of data among a table's text cells, and warn of the others."""
    cells = body.to_numpy()
    labels, short_labels = _labels(body, _SUMMARY), _labels(body, _SHORT_SUMMARY)
    is_summary = _subtotals(cells, labels, short_labels)
    is_summary[_footer_start(cells, labels, short_labels, is_summary) :] = True
    if is_summary.any():
        first = next(filter(None, cells[is_summary.argmax()]))
        warnings.warn(
            f"Left out {listed('line', body.index[is_summary])} ({first!r:.40}): a total, a mean "
            "or a note is no row of data.",
            stacklevel=3,
        )
    return body[~is_summary]


def _labels(body: pd.DataFrame, pattern: re.Pattern[str]) -> np.ndarray:
    """Return for each row its first cell that matches, or an empty text."""
    labels = np.full(len(body), "", object)
    for _, column in reversed(list(body.items())):
        found = column.isin(list(filter(pattern.fullmatch, column.unique()))).to_numpy()
        labels[found] = column.to_numpy()[found]
    return labels


def _subtotals(cells: np.ndarray, labels: np.ndarray, short_labels: np.ndarray) -> np.ndarray:
    """Mark the labelled rows that follow each group of rows, if all of them do sum one up."""
    is_labelled = (labels != "") | (short_labels != "")
    edges = np.flatnonzero(np.diff(np.r_[False, is_labelled, False])).reshape(-1, 2)
    marked, group_start = np.zeros(len(cells), bool), 0
    for start, stop in edges:
        if labels[start]:
            if _sums_up(cells[start], cells[group_start:start]):
                marked[start:stop], group_start = True, stop
            elif stop < len(cells):  # a category, such as "average" between "low" and "high"
                return np.zeros(len(cells), bool)
    return marked


def _sums_up(row: np.ndarray, group: np.ndarray) -> bool:
    """Tell whether a row's last number is the sum, mean or median of the numbers above it."""
    position = max((at for at, cell in enumerate(row) if _is_plain_number(cell)), default=None)
    if position is None:
        return False
    text = row[position].replace(",", ".")
    above = [float(cell.replace(",", ".")) for cell in group[:, position] if _is_plain_number(cell)]
    if len(set(above)) < 2:
        return False
    rounding = 0.51 * 10.0 ** -len(text.partition(".")[2]) + 1e-9 * abs(float(text))
    return any(abs(float(text) - way(above)) <= rounding for way in (np.sum, np.mean, np.median))


def _is_plain_number(cell: str) -> bool:
    return bool(re.fullmatch(r"-?\d+([.,]\d+)?", cell))


def _footer_start(
    cells: np.ndarray, labels: np.ndarray, short_labels: np.ndarray, is_subtotal: np.ndarray
) -> int:
    """Return the position from which all rows are summaries or notes."""
    is_note = (cells[:, 0] != "") & (cells[:, 1:] == "").all(axis=1) & (cells.shape[1] > 2)
    is_note[is_note] = [not is_number(cell) for cell in cells[is_note, 0]]
    names = np.where(labels != "", labels, np.where(is_note, cells[:, 0], short_labels))
    start = int(np.flatnonzero(np.r_[True, names[1:] == ""])[-1]) + 1
    # What also occurs among the data is a category.
    categories = set(cells[:start][~is_subtotal[:start]].ravel()) if start < len(cells) else ()
    start = max([start, *(at + 1 for at in range(start, len(cells)) if names[at] in categories)])
    is_sure = is_note[start:] | (labels[start:] != "")
    if all(not cell or is_number(cell) for cell in cells[:start, 0]):
        is_sure |= short_labels[start:] == cells[start:, 0]
    return start + int(is_sure.argmax()) if is_sure.any() else len(cells)
