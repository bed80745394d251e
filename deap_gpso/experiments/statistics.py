"""Summaries, rank tests and curves of a study's results."""

from itertools import combinations
from typing import Any

import numpy as np

from deap_gpso.extras import needs_extra

with needs_extra("deap_gpso.experiments"):
    import pandas as pd
    from scipy import stats

_CELL = ["problem", "method"]
# Of a run's own columns, and of the built-in problems' measures, which format 1 does not record.
_DIRECTIONS = dict.fromkeys(("solved", "train_r2", "test_r2"), "max") | dict.fromkeys(
    ("size", "evaluations", "seconds", "test_error", "standard_fitness", "standard_test_error"),
    "min",
)


def summarize(results: pd.DataFrame, *, column: str = "fitness") -> pd.DataFrame:
    """Describe each method on each problem.

    Args:
        results: From `run_study` or `load_results`.
        column: The figure to describe, such as one of the problem's `measures`.

    Returns:
        One row for each problem and method: `runs` (finished), `failed`, `missing` (finished, but
        with NaN for the figure), the `mean`, `sd` and `median` of the others, the `success` rate
        with its 95% Wilson interval (`success_low`, `success_high`; NaN if the problem has no
        optimum), the median tree `size`, and the mean number of `evaluations` spent.
    """
    _check_column(results, column)
    rows = []
    for (problem, method), runs in results.groupby(_CELL, sort=False):
        done = finished(runs)
        row = {"problem": problem, "method": method, "runs": len(done)}
        row |= {"failed": len(runs) - len(done), "missing": 0}
        if len(done):
            values = done[column].astype(float)
            row["missing"] = values.isna().sum()
            row["evaluations"] = done["evaluations"].mean() if "evaluations" in done else np.nan
            row |= {"mean": values.mean(), "sd": values.std(), "median": values.median()}
            row |= _success(done["solved"].dropna()) | {"size": done["size"].median()}
        rows.append(row)
    figures = ["mean", "sd", "median", "success", "success_low", "success_high", "size"]
    return pd.DataFrame(
        rows, columns=[*_CELL, "runs", "failed", "missing", *figures, "evaluations"]
    )


def compare(
    results: pd.DataFrame,
    *,
    column: str = "fitness",
    maximize: bool | None = None,
    reference: str | None = None,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Test pairs of methods on each problem with the two-sided Mann–Whitney rank test.

    Args:
        results: From `run_study` or `load_results`.
        column: The figure to compare. NaN ranks last.
        maximize: Whether larger is better, for a measure whose problem does not say.
        reference: Test only this method against each other one.
        alpha: The level at which a difference counts.

    Returns:
        One row a test: `problem`, `first`, `second`, `p`, `p_adjusted` (Benjamini–Hochberg,
        over all the rows), `better`, which names a method or is empty, and `effect`, the chance
        that a run of the first beats a run of the second (Vargha and Delaney's A12).
    """
    _check_column(results, column)
    if reference is not None and reference not in set(results["method"]):
        raise ValueError(
            f"Expected one of the methods {list(results['method'].unique())}, got {reference!r}."
        )
    rows = []
    for problem, runs in finished(results).groupby("problem", sort=False):
        scores = merits(runs, column, maximize)[1]
        for first, second in combinations(scores, 2):
            if reference in (None, first, second):
                test = stats.mannwhitneyu(scores[first], scores[second])
                effect = test.statistic / (len(scores[first]) * len(scores[second]))
                p = np.nan_to_num(test.pvalue, nan=1.0)  # every score equal
                rows.append((problem, first, second, p, first if effect > 0.5 else second, effect))
    table = pd.DataFrame(rows, columns=["problem", "first", "second", "p", "better", "effect"])
    table.insert(4, "p_adjusted", stats.false_discovery_control(table["p"].to_numpy(float)))
    table["better"] = table["better"].astype(object).where(table["p_adjusted"] < alpha, "")
    return table


def curves(results: pd.DataFrame, *, column: str = "fitness", points: int = 100) -> pd.DataFrame:
    """Return a figure of each run's answer so far, at evenly spaced numbers of evaluations.

    Args:
        results: From `run_study` or `load_results`.
        column: "fitness", or one of the problem's `measures`. A run records those, and a noisy
            fitness, at each twentieth of its budget.
        points: How many numbers of evaluations.

    Returns:
        The columns `problem`, `method`, `seed`, `evaluations` and `column`.
    """
    frames = []
    for run in finished(results).to_dict("records"):
        recorded = run["measure_curves"] if isinstance(run.get("measure_curves"), dict) else {}
        recorded = recorded | {"fitness": run["curve"]}
        if column not in recorded:
            raise ValueError(
                f"Expected one of the curves {list(recorded)} that the runs of {run['method']!r} "
                f"on {run['problem']!r} recorded, got {column!r}."
            )
        spent, values = np.array([(0, np.nan), *recorded[column]], float).T
        marks = np.unique(np.ceil(np.linspace(0, run["budget"], points + 1)[1:]).astype(int))
        so_far = values[np.searchsorted(spent, marks, side="right") - 1]
        labels = {name: run[name] for name in (*_CELL, "seed")}
        frames.append(pd.DataFrame(labels | {"evaluations": marks, column: so_far}))
    columns = [*_CELL, "seed", "evaluations", column]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=columns)


def finished(results: pd.DataFrame) -> pd.DataFrame:
    """Return the runs that did not fail."""
    return results[results["error"].isna()]


def merits(runs: pd.DataFrame, column: str, maximize: bool | None) -> tuple[int, dict[str, Any]]:
    """Return the sign that makes larger better on one problem, and each method's signed figures."""
    if maximize is None:
        maximize = _is_maximized(runs, column)
    sign = 1 if maximize else -1
    groups = runs.groupby("method", sort=False)[column]
    return sign, {name: (sign * one.astype(float)).fillna(-np.inf) for name, one in groups}


def _is_maximized(runs: pd.DataFrame, column: str) -> bool:
    if column == "fitness":
        return bool(runs["maximize"].iloc[0])
    declared = dict(_DIRECTIONS)
    for directions in runs.get("directions", pd.Series()).dropna():
        declared |= directions
    if declared.get(column) not in ("min", "max"):
        raise ValueError(
            f"Is a larger {column!r} better? Pass maximize=True or maximize=False, or give the "
            f'problem directions={{{column!r}: "min"}} or "max".'
        )
    return declared[column] == "max"


def _check_column(results: pd.DataFrame, column: str) -> None:
    if column not in results and len(finished(results)):
        numbers = list(results.select_dtypes("number"))
        raise ValueError(f"Expected one of the columns {numbers}, got {column!r}.")


def _success(solved: Any) -> dict[str, float]:
    if not len(solved):
        return {}
    test = stats.binomtest(int(solved.sum()), len(solved))
    low, high = test.proportion_ci(method="wilson")
    return {"success": test.statistic, "success_low": low, "success_high": high}
