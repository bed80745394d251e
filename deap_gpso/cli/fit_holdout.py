"""The rows that `fit` holds out, chosen so that their error is what new rows would give."""

import math
import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deap_gpso.cli.fit_data import FEWEST_TO_SPLIT, Data

_FEWEST_NAMED = 3  # groups or times to split, if the user has named their column
_SHORTEST_SERIES = 30
_PERSISTENT = 0.5  # the correlation of each value with the next
_LEAST_CORRELATION, _SIGNIFICANT = 0.35, 3.5  # of residuals, and that in standard deviations
_TURNS = 0.2  # of its steps, at which a column that wanders changes direction
_TIME = re.compile(
    r"(t|time(stamp)?|date|(second|minute|hour|day|week|month|year|step)s?)([\W_].*)?", re.I
)


class HoldOut(NamedTuple):
    """Which rows are held out, a sentence that says so, and the column whose end they are."""

    rows: Any
    text: str
    by: str | None = None


def hold_out(data: Data, share: float, seed: int) -> HoldOut:
    """Hold out whole groups, or rows with the same inputs: the last in time, or else at random."""
    none, inputs = np.zeros(len(data.y), bool), _distinct_inputs(data)
    if not share:
        return HoldOut(none, "No row was held out.")
    order = data.order if data.order is not None or data.groups is not None else _series(data)
    named = data.groups if data.groups is not None else order
    groups = inputs if named is None else pd.factorize(named)[0]
    kind = "different inputs" if named is None else f"values of {named.name!r}"
    if (count := groups.max() + 1) < (FEWEST_TO_SPLIT if named is None else _FEWEST_NAMED):
        return HoldOut(none, f"No row was held out, as there are only {count} {kind}.")
    if order is None:
        queue = np.random.default_rng(seed).permutation(count)
        queue = queue[~np.isin(queue, _needed_for_categories(data, groups, queue))]
    else:
        queue = np.argsort(-order.groupby(groups).max().to_numpy(), kind="stable")[:-1]
    if not len(queue):
        return HoldOut(none, "No row was held out, as each is needed for one of its categories.")
    totals = np.bincount(groups)[queue].cumsum()
    rows = np.isin(groups, queue[: 1 + np.abs(totals - share * len(groups)).argmin()])
    how = "at random" if order is None else f"from the end of {order.name!r}"
    if order is not None and data.order is None:
        how += ", since the table looks like a time series"
    elif data.groups is not None or (order is None and count < len(groups)):
        how += f", keeping together rows with the same {kind.removeprefix('different ')}"
    text = f"{rows.sum():,} of them were held out of the search, {how}."
    return HoldOut(rows, text, None if order is None else str(order.name))


def warn_of_dependent_rows(data: Data, residuals: Any, held: HoldOut) -> None:
    """Say why the figures are too good, if each residual is like its neighbours'."""
    inputs, lines = _distinct_inputs(data), pd.Series(data.y.index, data.y.index)
    means = pd.Series(residuals).groupby(inputs).mean().to_numpy()
    if np.abs(means).max() <= 1e-9 * np.abs(data.y).max():
        return
    for order in [*([] if data.order is None else [data.order]), *_times(data), lines]:
        correlation = _persistence(means[order.groupby(inputs).mean().argsort().to_numpy()])
        if correlation > max(_LEAST_CORRELATION, _SIGNIFICANT / math.sqrt(len(means))):
            is_random = held.rows.any() and held.by is None and data.groups is None
            warnings.warn(
                f"Along {'the file' if order is lines else repr(order.name)}, each residual is "
                f"like the next (correlation {correlation:.2f}). So the standard errors "
                f"{'and the held-out error ' * int(is_random)}are too small. Either the formula "
                "misses part of the shape, or the rows depend on each other"
                f"{', and then need --holdout-by or --group' * int(is_random)}.",
                stacklevel=2,
            )
            return


def _distinct_inputs(data: Data) -> Any:
    return data.X.groupby(list(data.X), observed=True, sort=False).ngroup().to_numpy()


def _needed_for_categories(data: Data, groups: Any, queue: Any) -> Any:
    """Return for each category one group that has it, so that the search meets them all."""
    places = pd.Series(np.argsort(queue)[groups], data.X.index)
    columns = data.X.select_dtypes("category")
    lasts = [places.groupby(columns[name], observed=True).max() for name in columns]
    return queue[pd.concat(lasts)] if lasts else []


def _times(data: Data) -> list[pd.Series]:
    """Return the columns that may tell the rows' order in time."""
    numbers = [
        column
        for name, column in data.X.select_dtypes("number").items()
        if _TIME.fullmatch(name) or column.is_monotonic_increasing or column.is_monotonic_decreasing
    ]
    numbers.sort(key=lambda column: not _TIME.fullmatch(column.name))
    dates = [column for _, column in data.dates.items() if column.notna().all()]
    return [column for column in dates + numbers if 2 * column.nunique() > len(column)]


def _series(data: Data) -> pd.Series | None:
    """Return the column of time, if the target drifts along dates or beside an input that does.

    A curve that was measured over time is no such series: its rows are independent, given the law.
    """
    for time in _times(data) if len(data.y) >= _SHORTEST_SERIES else ():
        order = time.argsort(kind="stable").to_numpy()
        inputs = data.X.select_dtypes("number").to_numpy()[order].T
        is_dated = time.name in data.dates
        if _persistence(data.y.to_numpy()[order]) > _PERSISTENT and (
            is_dated or any(map(_wanders, inputs))
        ):
            return time
    return None


def _wanders(values: Any) -> bool:
    steps = np.sign(np.diff(values))
    steps = steps[steps != 0]
    turns = np.count_nonzero(steps[1:] != steps[:-1])
    return bool(turns > _TURNS * len(values)) and _persistence(values) > _PERSISTENT


def _persistence(values: Any) -> float:
    """Return the rank correlation of each value with the next."""
    ranks = pd.Series(values).rank().to_numpy()
    ranks = ranks - ranks.mean()
    return float(ranks[1:] @ ranks[:-1] / (ranks @ ranks)) if ranks.any() else 0.0
