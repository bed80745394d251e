"""From a table to its front of formulas: merge equal rows, search a sample, then refit on all."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from deap_gpso.checks import check_count
from deap_gpso.regression.expression.formula import Formula
from deap_gpso.regression.numeric.losses import LOSSES
from deap_gpso.regression.operators import OPERATORS, BuiltIn, Operator
from deap_gpso.regression.search.language import Language
from deap_gpso.regression.search.polishing import polish
from deap_gpso.regression.search.rows import Rows, merge_rows
from deap_gpso.regression.search.scoring import Candidate, by_score
from deap_gpso.regression.search.search import Search
from deap_gpso.regression.search.terms import ONE
from deap_gpso.regression.search.workers import Workers
from deap_gpso.regression.types import Floats

__all__ = ["LOSSES", "SEARCH_FUNCTIONS", "Fit", "Settings", "fit_formulas"]

SEARCH_FUNCTIONS = (
    "add", "sub", "mul", "div", "square", "sqrt", "pow", "log", "exp", "sin", "cos", "tanh", "asin",
)  # fmt: skip
_POLISHING_SHARE, _MOST_FOR_POLISHING = 0.15, 5000  # of the evaluations


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The parameters of a fit, as `SwarmRegressor` describes them. It checks their values."""

    max_evaluations: int = 150_000
    max_time: float | None = None
    max_size: int = 50
    max_samples: int = 4_000
    functions: Sequence[str | Operator] = SEARCH_FUNCTIONS
    loss: str = "auto"
    jobs: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("max_evaluations", self.max_evaluations, 100)
        check_count("max_size", self.max_size, 5)
        check_count("max_samples", self.max_samples, 10)
        seconds = self.max_time
        if seconds is not None and not (isinstance(seconds, Real) and float(seconds) > 0):
            raise ValueError(f"Expected max_time to be seconds above 0, or None, got {seconds!r}.")
        if not isinstance(self.loss, str) or self.loss not in LOSSES:
            raise ValueError(f"Expected loss to be one of {', '.join(LOSSES)}, got {self.loss!r}.")
        self.operators()

    def operators(self) -> list[Operator]:
        """Return `functions` as operators, in the order of their names."""
        found: dict[str, Operator] = {}
        for given in self.functions if np.iterable(self.functions) else [self.functions]:
            entry = OPERATORS.get(given) if isinstance(given, str) else given
            if not isinstance(entry, Operator):
                raise ValueError(
                    f"Expected functions to be a list of Operator objects and names out of "
                    f"{', '.join(OPERATORS)}, got {self.functions!r}."
                )
            if entry != found.setdefault(entry.name, OPERATORS.get(entry.name, entry)):
                raise ValueError(
                    f"Expected functions to have names of their own, got another {entry.name!r}. "
                    "Rename your operator."
                )
        if not {"add", "mul"} <= set(found):
            raise ValueError(
                f"Expected functions to have 'add' and 'mul', got {list(found)}. Every formula "
                "needs those two for its coefficients."
            )
        return [found[name] for name in sorted(found)]


class Fit(NamedTuple):
    """The formulas by rising size, the one to predict with, the evaluations, and the loss used."""

    front: list[Formula]
    chosen: Formula
    evaluations: int
    loss: str


def fit_formulas(
    columns: Floats,
    target: Floats,
    settings: Settings,
    *,
    names: Sequence[str] | None = None,
    weights: Any = None,
    starts: Sequence[Sequence[str | float]] = (),
    earlier: Sequence[Sequence[str | float]] = (),
    report: Callable[[Fit], Any] = lambda _: None,
) -> Fit:
    """Find the front of error against size.

    Args:
        columns: Of shape (columns, rows).
        target: One number for each row.
        settings: The parameters.
        names: Of the columns, for the formulas to print.
        weights: One for each row. A weight of k is the same as k copies of the row.
        starts: The nodes of formulas to start from. One that cannot be used is an error.
        earlier: More of them, of which those that cannot be used are left out.
        report: Gets the fit so far, after every move. After Ctrl-C it gets the finished fit, before
            the interrupt goes on.
    """
    columns, target, weights = merge_rows(columns, target, weights, settings.seed)
    functions = settings.operators()
    own = tuple(entry for entry in functions if not isinstance(entry, BuiltIn))
    also = [node for nodes in [*starts, *earlier] for node in nodes if node in OPERATORS]
    language = Language(functions, map(str, also), columns, target, settings.max_size)
    rows = Rows(language, columns, target, weights, settings.loss, settings.seed)
    sample = rows.sample(settings.max_samples)
    made: dict[Any, Formula] = {}
    kept: list[Sequence[str | float]] = []  # of `earlier`, so that the front never gets worse

    def formula(nodes: Sequence[str | float], on: Rows) -> Formula:
        if (nodes, on) not in made:
            used = tuple(entry for entry in own if entry.name in nodes)
            made[nodes, on] = Formula(nodes, on.error(nodes), rows.original_box, names, used)
        return made[nodes, on]

    def fit(front: Sequence[Candidate], on: Rows, evaluations: float) -> Fit:
        chosen = formula(min(front, key=by_score).nodes, on)
        members = [*(member.nodes for member in front), *kept]
        formulas = _falling([formula(nodes, on) for nodes in members], chosen)
        return Fit(formulas, chosen, math.ceil(evaluations), on.loss_used)

    if not language.varying or target.min() == target.max():
        only = formula((rows.centre(),), rows)
        return Fit([only], only, 0, rows.loss_used)

    with Workers(settings.jobs) as workers, np.errstate(all="ignore"):
        reserve = min(_POLISHING_SHARE * settings.max_evaluations, _MOST_FOR_POLISHING)
        budget = settings.max_evaluations - reserve
        search = Search(sample.weigh, budget, settings.seed, workers)

        def finish() -> Fit:
            most = _MOST_FOR_POLISHING if sample is rows else _MOST_FOR_POLISHING / 4
            allowance = min(settings.max_evaluations - search.evaluations, most)
            front, spent = polish(search.front(), rows, allowance)
            return fit(front, rows, search.evaluations + spent) if front else so_far()

        def so_far() -> Fit:
            return fit(search.front(), sample, search.evaluations)

        search.offer(ONE)
        for nodes in starts:
            _start_from(Formula(nodes, 0.0, rows.original_box, names, own), search, rows)
        for nodes in earlier:
            with suppress(ValueError):
                start = Formula(nodes, 0.0, rows.original_box, names, own)
                if start.size <= settings.max_size and formula(start.nodes, rows).error < math.inf:
                    kept.append(start.nodes)
                _start_from(start, search, rows)
        try:
            report(so_far())
            deadline = math.inf
            for _ in search.moves():
                report(so_far())
                # The clock starts after the first move, which may have had to compile the kernels.
                deadline = min(deadline, time.monotonic() + (settings.max_time or math.inf))
                if time.monotonic() >= deadline:
                    break
        except KeyboardInterrupt:
            report(finish())
            raise
        return finish()


def _start_from(start: Formula, search: Search, rows: Rows) -> None:
    language = search.scorer.language
    if not math.isfinite(rows.error(start.nodes)):
        raise ValueError(f"Expected a start that has a value on every row, got {start}.")
    terms = language.read(start.nodes)
    if (size := len(language.write(terms))) > language.max_size:
        raise ValueError(
            f"Expected a start of at most max_size={language.max_size} nodes, got {size} in "
            f"{start}. Raise max_size."
        )
    if not search.offer(terms):
        raise ValueError(
            f"Expected a start that can be tuned, got {start}. It has a pole among the rows, a "
            "very high power or more constants than rows, or max_evaluations is too low."
        )


def _falling(formulas: Sequence[Formula], chosen: Formula) -> list[Formula]:
    """Return those along which the size rises and the error falls, through the chosen one."""
    front: list[Formula] = []
    for formula in sorted(formulas, key=lambda formula: (formula.size, formula.error)):
        fits_in = formula.size > chosen.size or (
            formula.size < chosen.size and formula.error > chosen.error
        )
        if formula is chosen or (fits_in and (not front or formula.error < front[-1].error)):
            front.append(formula)
    return front
