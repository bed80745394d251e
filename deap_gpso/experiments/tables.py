"""A study's results as one table for a paper."""

import re
from typing import Any, Literal

import numpy as np

from deap_gpso.experiments.statistics import compare, finished, merits, summarize
from deap_gpso.extras import needs_extra

with needs_extra("deap_gpso.experiments"):
    import pandas as pd

_COLUMNS = (
    *("problem", "method", "median", "quartiles", "worst", "outliers", "A12", "p", "solved"),
    *("evaluations", "runs", "NaN", "failed"),
)
_OUTLYING = 10  # median deviations
_LATEX_SYMBOLS = {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}


def table(
    results: pd.DataFrame,
    *,
    column: str = "fitness",
    maximize: bool | None = None,
    reference: str | None = None,
    alpha: float = 0.05,
    format: Literal["markdown", "latex"] | None = "markdown",
) -> Any:
    """Return a table with a row for each problem and method.

    It gives the median, the quartiles and the worst run. `outliers` counts the runs that are worse
    than the median by over ten times their median deviation. `A12` is the chance that a run of the
    method beats a run of the reference (Vargha and Delaney). `p` is the adjusted one of `compare`,
    marked `+` where the method is significantly better and `-` where it is worse. A figure that is
    NaN counts as the worst. Columns that would be empty are left out.

    Args:
        results: From `run_study` or `load_results`.
        column: The figure to describe.
        maximize: Whether larger is better, for a measure whose problem does not say.
        reference: The method that the others are tested against; by default the first.
        alpha: The level at which a difference counts.
        format: "markdown" or "latex" for text, or None for a DataFrame of the cells.
    """
    if format not in ("markdown", "latex", None):
        raise ValueError(f"Expected format to be 'markdown', 'latex' or None, got {format!r}.")
    reference = results["method"].iloc[0] if reference is None else reference
    tests = compare(results, column=column, maximize=maximize, reference=reference, alpha=alpha)
    against = {}
    for test in tests.itertuples():
        method = test.second if test.first == reference else test.first
        mark = "" if test.better == "" else " +" if test.better == method else " -"
        effect = test.effect if method == test.first else 1 - test.effect
        against[test.problem, method] = {
            "A12": f"{effect:.2f}",
            "p": f"{test.p_adjusted:.2g}{mark}",
        }
    spreads = {}
    for problem, runs in finished(results).groupby("problem", sort=False):
        sign, scores = merits(runs, column, maximize)
        for method, values in scores.items():
            spreads[problem, method] = _spread(values.to_numpy(), sign)

    rows = []
    results = pd.concat(runs for _, runs in results.groupby("problem", sort=False))
    for row in summarize(results, column=column).itertuples():
        cell = row.problem, row.method
        cells = {"problem": str(row.problem), "method": str(row.method)}
        cells |= spreads.get(cell, {}) | against.get(cell, {}) | {"runs": str(row.runs)}
        if row.runs:
            cells["evaluations"] = f"{row.evaluations:,.0f}"
        if not np.isnan(row.success):
            cells["solved"] = f"{row.success * row.runs:.0f}"
        rows.append(cells | {"NaN": str(row.missing or ""), "failed": str(row.failed or "")})
    frame = pd.DataFrame(rows, columns=_COLUMNS, dtype=object).fillna("")
    frame = frame.loc[:, (frame != "").any()]
    is_front = column == "fitness" and "front" in results and results["front"].notna().all()
    frame = frame.rename(columns={"median": f"median {'hypervolume' if is_front else column}"})
    return frame if format is None else (_markdown if format == "markdown" else _latex)(frame)


def _spread(merit: Any, sign: int) -> dict[str, str]:
    """Describe figures that were multiplied by `sign`, so that larger is better."""
    values, shares = sign * merit, [0.25, 0.5, 0.75]
    with np.errstate(invalid="ignore"):
        below, above, between = (
            np.quantile(values, shares, method=method) for method in ("lower", "higher", "linear")
        )
        # Interpolating next to an infinity gives NaN.
        found = np.where(np.isfinite(between), between, np.where(np.isfinite(above), below, above))
        shortfalls = sign * found[1] - merit
        deviation = np.median(abs(shortfalls))
    outliers = np.count_nonzero(shortfalls > _OUTLYING * deviation) if deviation > 0 else 0
    low, median, high, worst = (f"{value + 0.0:.4g}" for value in (*found, sign * merit.min()))
    cells = {"median": median, "quartiles": f"{low} to {high}", "worst": worst}
    return cells | {"outliers": str(outliers or "")}


def _markdown(frame: pd.DataFrame) -> str:
    def escaped(text: str) -> str:
        special = r"[\\`*\[\]<>|$~&]|(?<![^\W_])_|_(?![^\W_])"
        return re.sub(special, r"\\\g<0>", " ".join(text.splitlines()))

    frame = frame.map(escaped).rename(columns=escaped)
    return str(frame.to_markdown(index=False, disable_numparse=True))


def _latex(frame: pd.DataFrame) -> str:
    def escaped(text: str) -> str:  # after pandas has escaped what LaTeX reserves
        text = " ".join(text.splitlines()).translate(str.maketrans(_LATEX_SYMBOLS))
        return f"{{{text}}}" if text.startswith(("[", "*")) else text  # not an option of \\

    style = frame.style.hide().format(escaped, escape="latex")
    style = style.format_index(escaped, axis=1, escape="latex")
    return str(style.to_latex(hrules=True, column_format="ll" + "r" * (frame.shape[1] - 2)))
