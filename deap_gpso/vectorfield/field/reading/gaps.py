"""Gaps in a series of frames, which are not land."""

import numpy as np

from deap_gpso.vectorfield.arrays import Array


def filled(values: Array, times: Array) -> tuple[Array, int]:
    """Fill the gaps in `[frame, row, column]` values along time, and count them.

    A cell is land, and NaN throughout, if it is missing in most of the frames that have any data.
    """
    missing = np.isnan(values)
    land = missing[~missing.all(axis=(1, 2))].mean(axis=0) > 0.5
    gappy = missing.any(axis=0) & ~land
    series, known = values[:, gappy], ~missing[:, gappy]
    frames, last = np.arange(len(values))[:, None], len(values) - 1
    before = np.maximum.accumulate(np.where(known, frames, -1))
    after = np.minimum.accumulate(np.where(known, frames, last + 1)[::-1])[::-1]
    before, after = np.where(before < 0, after, before), np.where(after > last, before, after)
    span = times[after] - times[before]
    share = np.divide(times[frames] - times[before], span, np.zeros(span.shape), where=span > 0)
    earlier, later = (np.take_along_axis(series, frame, axis=0) for frame in (before, after))
    values = np.where(land, np.nan, values)
    values[:, gappy] = earlier + share * (later - earlier)
    return values, int((~known).sum())
