"""The rows of one fit: equal ones merged, a sample of them, and their weights under the loss."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from deap_gpso.regression.expression.formula import evaluate, nodes_to_tree
from deap_gpso.regression.numeric.domain import surrounding_box
from deap_gpso.regression.numeric.losses import first_factors, next_factors
from deap_gpso.regression.search.language import Language
from deap_gpso.regression.search.scoring import NOISY, Candidate, Scorer
from deap_gpso.regression.search.units import mean_and_deviation
from deap_gpso.regression.types import Floats

_SAME_WEIGHTS = 0.05  # in the logarithm of each factor


def merge_rows(
    columns: Floats, target: Floats, weights: Any, seed: int
) -> tuple[Floats, Floats, Floats]:
    """Return the distinct rows that have weight, with their summed weights, in a seeded order.

    A copy of a row is no further evidence for a formula, and the rows' order decides nothing.
    """
    weights = np.ones(len(target)) if weights is None else np.asarray(weights, float)
    if weights.shape != target.shape:
        raise ValueError(
            f"Expected one sample weight for each of the {len(target)} rows, got shape "
            f"{weights.shape}."
        )
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError(
            "Expected sample weights that are finite, not negative, and not all zero, got values "
            f"from {weights.min()} to {weights.max()}."
        )
    table = np.vstack([columns, target])[:, weights > 0]
    order = np.lexsort(table)
    table, weights = table[:, order], weights[weights > 0][order]
    firsts = np.flatnonzero(np.r_[True, (table[:, 1:] != table[:, :-1]).any(axis=0)])
    summed = np.add.reduceat(weights, firsts)
    shuffled = np.random.default_rng(seed).permutation(len(firsts))
    table = table.take(firsts[shuffled], axis=1)
    return table[:-1], table[-1], summed[shuffled] / summed.max()


class Rows:
    """Merged rows, which it weighs for a loss.

    Attributes:
        loss: The loss that was asked for.
        loss_used: What that has come to mean.
        original_box: Where new rows are likely to lie, in the table's units.
    """

    def __init__(
        self,
        language: Language,
        columns: Floats,
        target: Floats,
        weights: Floats,
        loss: str,
        seed: int,
    ) -> None:
        self._language, self.loss, self._seed = language, loss, seed
        self._columns, self._target, self._weights = columns, target, weights
        self.original_box = np.nan_to_num(surrounding_box(columns))
        self._box = language.convert(self.original_box)
        self._factors, self.loss_used = first_factors(loss, target)
        self._scorer: Scorer | None = None
        self._is_cautious = False

    def sample(self, most: int) -> "Rows":
        """Return at most so many rows, with the extremes of every column and of the target.

        An even sample would miss a flag that is set on a few rows of many.
        """
        if len(self._target) <= most:
            return self
        lines = [self._target, *self._columns]
        each = min(max(most // (8 * len(lines)), 1), 16)
        ends = [np.argpartition(sign * line, each)[:each] for line in lines for sign in (1, -1)]
        extremes = np.concatenate(ends)[: most // 2]
        chosen = np.union1d(
            extremes, np.setdiff1d(np.arange(most), extremes)[: most - len(extremes)]
        )
        chosen = np.random.default_rng(self._seed).permutation(chosen)
        part = copy.copy(self)
        part._columns, part._target = self._columns.take(chosen, axis=1), self._target[chosen]
        part._weights, part._factors = self._weights[chosen], self._factors[chosen]
        return part

    def weigh(self, best: Candidate | None, is_late: bool = True, sharpness: float = 1.0) -> Scorer:
        """Return a scorer with the weights that a formula's residuals call for.

        It is the last one again if they have hardly changed. A table that has no close fit late in
        the search follows no law, and gets a cautious scorer.
        """
        language, factors = self._language, self._factors
        predictions = self._predict(best.nodes) if best else None
        if predictions is not None and np.isfinite(predictions).all():
            scale = 1 / np.abs(self._target).max()
            factors, self.loss_used = next_factors(
                self.loss, self._target * scale, predictions * scale, sharpness
            )
        is_cautious = is_late and best is not None and best.error > NOISY
        is_same = np.ptp(np.log(factors / self._factors)) <= _SAME_WEIGHTS
        if self._scorer is None or not is_same or is_cautious != self._is_cautious:
            columns, target = language.convert(self._columns), self._target * language.target_factor
            weighted = factors * np.sqrt(self._weights)
            self._scorer = Scorer(
                language, columns, target, weighted, self._box, self._seed, is_cautious
            )
            self._factors, self._is_cautious = factors, is_cautious
        return self._scorer

    def centre(self) -> float:
        """Return the constant with the least loss."""
        target, factors = self._target, self._factors
        if target.min() == target.max():
            return float(target[0])
        for sharpness in np.geomspace(1, 1e6, 100 if self.loss in ("absolute", "huber") else 1):
            centre = float(np.average(target, weights=self._weights * factors**2))
            factors, _ = next_factors(self.loss, target, np.full(len(target), centre), sharpness)
        return centre

    def error(self, nodes: Sequence[str | float]) -> float:
        """Return a formula's root mean squared error, in the target's units."""
        residuals = (self._predict(nodes) - self._target) * np.sqrt(self._weights)
        if not np.isfinite(residuals).all():
            return math.inf
        return math.hypot(*mean_and_deviation(residuals)) / math.sqrt(self._weights.mean())

    def _predict(self, nodes: Sequence[str | float]) -> Floats:
        language = self._language
        return evaluate(nodes_to_tree(nodes, language.pset), language.operators, self._columns)
