"""The order of a column of dates or times."""

import pandas as pd


def times_in(column: pd.Series) -> pd.Series:
    """Return a column of text as seconds since its earliest time, with NaN for an empty cell.

    Raises:
        ValueError: A cell is no date, or the order depends on whether 01/02 is in January.
    """
    parts = column.str.extract(r"^(\d\d?)([-/.])(\d\d?)\2\d").dropna()
    first, second = parts[0].astype(int), parts[2].astype(int)
    if parts.empty or (second > 12).any():
        return _seconds(column, dayfirst=False)
    if (first > 12).any() or (parts[1] == ".").all():
        return _seconds(column, dayfirst=True)
    readings = [_seconds(column, dayfirst) for dayfirst in (True, False)]
    for seconds in readings:
        known = seconds.dropna()
        if known.is_monotonic_increasing or known.is_monotonic_decreasing:
            return seconds
    if not readings[0].rank().equals(readings[1].rank()):
        raise ValueError(
            f"Dates such as {column.dropna().iloc[0]!r:.40} in column {column.name!r} may have the "
            "day or the month first. Sort the rows by time, or write the dates as 2024-01-31."
        )
    return readings[0]


def _seconds(column: pd.Series, dayfirst: bool) -> pd.Series:
    times = pd.to_datetime(column, format="mixed", dayfirst=dayfirst, utc=True, errors="coerce")
    if (is_wrong := times.isna() & column.notna()).any():
        raise ValueError(
            f"Expected numbers or dates in column {column.name!r}, got "
            f"{column[is_wrong].iloc[0]!r:.40} in line {is_wrong.idxmax()}."
        )
    return (times - times.min()).dt.total_seconds()
