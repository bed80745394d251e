"""The fitness of a run with several objectives: the hypervolume of its front."""

from collections import defaultdict
from typing import Any

import numpy as np

from deap_gpso.experiments.assessment import Row
from deap_gpso.extras import needs_extra

_MARGIN = 0.1  # of each objective's range, so that a front's ends count too


def with_hypervolumes(rows: list[Row]) -> list[Row]:
    """Give each row that has a front its `fitness`, `curve` and `reference`.

    Without a reference point of the problem's own, all its runs share one just beyond the worst
    values on any of their fronts.
    """
    by_problem = defaultdict(list)
    for row in rows:
        if "front" in row:
            by_problem[row["problem"]].append(row)
    references = {name: _reference(runs) for name, runs in by_problem.items()}
    return [
        row | _figures(row, references[row["problem"]]) if "front" in row else row for row in rows
    ]


def _costs(row: Row, points: Any) -> Any:
    return np.reshape(points, (-1, len(row["weights"]))) * -np.sign(row["weights"])


def _reference(runs: list[Row]) -> Any:
    if runs[0]["reference"] is not None:
        return _costs(runs[0], runs[0]["reference"])[0]
    costs = np.ma.masked_invalid(np.concatenate([_costs(row, row["front"]) for row in runs]))
    spans = np.ma.ptp(costs, axis=0).filled(0)
    return costs.max(axis=0).filled(0) + _MARGIN * np.where(spans > 0, spans, 1)


def _figures(row: Row, reference: Any) -> Row:
    with needs_extra("A study of several objectives"):
        from moocore import hypervolume

    def volume(points: Any) -> float:
        costs = _costs(row, points)
        inside = costs[(costs < reference).all(axis=1)]
        return float(hypervolume(inside, ref=reference)) if len(inside) else 0.0

    joined = np.array(row["front_curve"], float).reshape(-1, 1 + len(reference))
    return {
        "fitness": volume(row["front"]),
        "fitness_sd": None,
        "maximize": True,
        "reference": _costs(row, reference)[0].tolist(),
        "curve": [[int(joined[i, 0]), volume(joined[: i + 1, 1:])] for i in range(len(joined))],
    }
