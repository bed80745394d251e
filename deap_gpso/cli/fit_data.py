"""From a file's table to the rows and columns that `fit` uses. What it leaves out, it reports."""

import argparse
import re
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from deap_gpso.tables import find_column, listed, numbers_in
from deap_gpso.tables.categories import UnusableColumnError, labels_of, levels_of
from deap_gpso.tables.reader import UNNAMED

_FEWEST_TO_SPLIT = 10
_IDENTIFIER = re.compile(rf"(.*[\W_])?(?i:id)|.*[a-z]I[Dd]|Unnamed: 0|{re.escape(UNNAMED)}")


class Rows(NamedTuple):
    """Inputs, targets and weights."""

    X: pd.DataFrame
    y: pd.Series
    weights: pd.Series

    def where(self, chosen: np.ndarray) -> "Rows":
        """Return the chosen rows."""
        return Rows(self.X[chosen], self.y[chosen], self.weights[chosen])


def usable_rows(table: pd.DataFrame, args: argparse.Namespace) -> Rows:
    """Return the complete rows of the columns that can enter a formula."""
    target = _numbers(table, args.target)
    weights = _numbers(table, args.weights) if args.weights else pd.Series(1.0, table.index)
    if (weights < 0).any():
        raise ValueError(f"The weight is negative in {listed('line', table.index[weights < 0])}.")
    skipped = {target.name, weights.name, *_listed(table, args.ignore)}
    categories = _listed(table, args.category)
    inputs = {}
    for name in table.columns.drop(skipped, errors="ignore"):
        try:
            inputs[name] = _input(table, name, name in categories)
        except UnusableColumnError as error:
            if name in categories:
                raise
            warnings.warn(f"{error} It is left out.", stacklevel=2)
    if not inputs:
        raise ValueError(f"There is no column left from which to find {target.name!r}.")
    complete = np.ones(len(table), bool)
    for column in (target, weights, *inputs.values()):
        if (gaps := (column.isna() | column.isin([np.inf, -np.inf])).to_numpy()).any():
            lines = listed("line", table.index[gaps])
            warnings.warn(
                f"Left out {lines}: {column.name!r} is empty or not finite.", stacklevel=2
            )
            complete &= ~gaps
    rows = Rows(pd.DataFrame(inputs), target, weights).where(complete & (weights > 0).to_numpy())
    if len(rows.y) < 2:
        raise ValueError(f"Expected 2 or more complete rows, got {len(rows.y)}.")
    return rows


def split(rows: Rows, share: float, seed: int) -> tuple[Rows, Rows]:
    """Return the rows to fit and those held out. Every category is among the first."""
    count = len(rows.y)
    order = np.random.default_rng(seed).permutation(count)
    spare = np.ones(count, bool)
    for _, column in rows.X.iloc[order].select_dtypes("category").items():
        spare &= column.duplicated().to_numpy()
    held = order[spare][: round(share * count) if count >= _FEWEST_TO_SPLIT else 0]
    is_held = np.isin(np.arange(count), held)
    return rows.where(~is_held), rows.where(is_held)


def _numbers(table: pd.DataFrame, typed: str) -> pd.Series:
    return pd.Series(numbers_in(table, typed), table.index, name=find_column(table, typed))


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
