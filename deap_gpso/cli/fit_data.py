"""From a file's table to the rows and columns that `fit` uses. What it leaves out, it reports."""

import argparse
import re
import warnings
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from deap_gpso.tables import find_column, listed, numbers_in
from deap_gpso.tables.categories import DateColumnError, UnusableColumnError, labels_of, levels_of
from deap_gpso.tables.dates import times_in
from deap_gpso.tables.reader import UNNAMED

FEWEST_TO_SPLIT = 10  # different inputs

_IDENTIFIER = re.compile(rf"(.*[\W_])?(?i:id)|.*[a-z]I[Dd]|Unnamed: 0|{re.escape(UNNAMED)}")
_ERROR = r"(std?|standard)? ?(err(ors?)?|dev(iation)?)|std?ev|std|sd|sem|unc(ert(ainty)?)?|±"
_MAYBE_ERROR = "sigma|\u03c3|se|ci"  # these are also quantities in their own right


class Data(NamedTuple):
    """The complete rows of a table, under their line numbers.

    Attributes:
        X: The inputs.
        y: The target.
        weights: 1 for each row, or the column of `--weights`.
        sigma: The column of `--sigma`, or None. So are the next two, for their options.
        groups: `--group`.
        order: `--holdout-by`, as numbers.
        dates: The columns of dates, as numbers. They are no inputs.
    """

    X: pd.DataFrame
    y: pd.Series
    weights: pd.Series
    sigma: pd.Series | None
    groups: pd.Series | None
    order: pd.Series | None
    dates: pd.DataFrame


def usable_data(table: pd.DataFrame, args: argparse.Namespace) -> Data:
    """Return the complete rows of the columns that can enter a formula."""
    target = _numbers(table, args.target)
    weights = _numbers(table, args.weights) if args.weights else pd.Series(1.0, table.index)
    sigma = _numbers(table, args.sigma) if args.sigma else None
    groups = labels_of(table[find_column(table, args.group)]) if args.group else None
    order = _order(table, args.holdout_by) if args.holdout_by else None
    special = [column for column in (target, weights, sigma, groups) if column is not None]
    if len({column.name for column in special}) < len(special):
        raise ValueError(
            "--target, --weights, --sigma and --group each need a column of their own."
        )
    skipped = {*(column.name for column in special), *_listed(table, args.ignore)}
    categories = _listed(table, args.category)
    inputs, dates = {}, {}
    for name in table.columns.drop(skipped, errors="ignore"):
        try:
            column = _input(table, name, name in categories)
            _check_for_error_bars(column, table.columns, str(target.name))
            inputs[name] = column
        except UnusableColumnError as error:
            if name in categories:
                raise
            if order is None or name != order.name:
                warnings.warn(f"A column is left out. {error}", stacklevel=2)
            if isinstance(error, DateColumnError):
                with suppress(ValueError):
                    dates[name] = times_in(table[name])
    if not inputs:
        raise ValueError(f"There is no column left from which to find {target.name!r}.")

    kept = _complete([*special, *inputs.values(), *([] if order is None else [order])])
    if (weights[kept] < 0).any():
        lines = listed("line", table.index[kept & (weights < 0)])
        raise ValueError(f"The weight is negative in {lines}.")
    kept &= weights > 0
    if sigma is not None and (sigma[kept] <= 0).any():
        raise ValueError(
            f"The error bar is not above 0 in {listed('line', table.index[kept & (sigma <= 0)])}. "
            "No measurement is exact: use the error bar of a similar row."
        )
    if kept.sum() < 2:
        raise ValueError(f"Expected 2 or more complete rows, got {kept.sum()}.")
    X = _without_specimen_names(pd.DataFrame(inputs)[kept], categories)
    sigma, groups, order = (None if each is None else each[kept] for each in (sigma, groups, order))
    times = pd.DataFrame(dates, table.index)[kept]
    return Data(X, target[kept], weights[kept], sigma, groups, order, times)


def _complete(columns: list[pd.Series]) -> pd.Series:
    complete = pd.Series(True, columns[0].index)
    for column in columns:
        if (gaps := column.isna() | column.isin([np.inf, -np.inf])).any():
            lines = listed("line", column.index[gaps])
            warnings.warn(
                f"Left out {lines}: {column.name!r} is empty or not finite.", stacklevel=2
            )
            complete &= ~gaps
    return complete


def _numbers(table: pd.DataFrame, typed: str) -> pd.Series:
    return pd.Series(numbers_in(table, typed), table.index, name=find_column(table, typed))


def _order(table: pd.DataFrame, typed: str) -> pd.Series:
    column = table[find_column(table, typed)]
    try:
        levels_of(column)
    except DateColumnError:
        return times_in(column)
    except UnusableColumnError:
        pass
    return _numbers(table, typed)


def _listed(table: pd.DataFrame, typed: list[str]) -> list[str]:
    """Return the columns that an option names, parted by spaces or commas."""
    parts = [[text] if text in table.columns else text.split(",") for text in typed]
    return [find_column(table, name) for names in parts for name in names]


def _input(table: pd.DataFrame, name: str, is_category: bool) -> pd.Series:
    column = table[name]
    if is_category or levels_of(column):
        column = labels_of(column).astype("category")
        levels_of(column)
    else:
        try:
            column = _numbers(table, name)
        except ValueError as error:
            raise ValueError(f"{error} Or pass the column to --category or --ignore.") from None
        if _IDENTIFIER.fullmatch(name) and column.is_unique and (column % 1 == 0).all():
            raise UnusableColumnError(f"Column {name!r} looks like identifiers of the rows.")
    if column.isna().mean() > 0.5:
        raise UnusableColumnError(f"Column {name!r} is empty in most rows.")
    return column


def _check_for_error_bars(column: pd.Series, names: pd.Index, target: str) -> None:
    """An error bar that was computed from the target gives the target away."""
    if column.dtype.kind != "f" or (column < 0).any():
        return
    name = _words(str(column.name))
    for other in [target, *names.drop([target, column.name])]:
        word = f"({_ERROR}|{_MAYBE_ERROR})" if other == target else f"({_ERROR})"
        stem = re.escape(_words(other))
        if re.fullmatch(rf"{stem}( {word}|err(or)?|sd|std)|{word} (of )?{stem}|{_ERROR}", name):
            advice = f"Pass --sigma {column.name!r} to weigh the rows by it, or rename"
            raise UnusableColumnError(
                f"Column {column.name!r} looks like the error bars of {other!r}. "
                f"{advice if other == target else 'Rename'} it to make it an input."
            )
    if re.fullmatch(_MAYBE_ERROR, name):
        warnings.warn(
            f"Column {column.name!r} is an input. If it holds error bars, pass it to --sigma.",
            stacklevel=2,
        )


def _words(name: str) -> str:
    """Return a name in lower case, without its unit, and with spaces between its words."""
    bare = re.sub(rf"(?i)[(\[](?!({_ERROR})[)\]])[^)\]]*[)\]]", " ", name)
    return " ".join(re.findall(r"[^\W_]+|±", re.sub("(?<=[a-z])(?=[A-Z])", " ", bare).lower()))


def _without_specimen_names(X: pd.DataFrame, categories: list[str]) -> pd.DataFrame:
    """A category for each set of inputs would let a formula learn the rows by heart."""
    for name in X.select_dtypes("category").columns.difference(categories):
        others, count = X.drop(columns=name), X[name].nunique()
        if count < FEWEST_TO_SPLIT or others.columns.empty:
            continue
        if count == len(X.drop_duplicates()) == len(others.drop_duplicates()):
            warnings.warn(
                f"Column {name!r} only names the sets of replicates. It is left out.", stacklevel=2
            )
            X = others
    return X
