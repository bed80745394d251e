"""The searches that a study can compare.

A method is any callable `method(problem, evaluate)` that searches until `evaluate` ends the run.
Its answer is the best tree that `evaluate` saw, unless it returns another.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from deap import algorithms, base, gp, tools

from deap_gpso.algorithms.baselines import (
    eaDeterministicCrowding,
    eaMutationSearch,
    eaRandomSearch,
)
from deap_gpso.algorithms.gpso import eaGPSO
from deap_gpso.checks import check_chance
from deap_gpso.experiments.meter import Meter
from deap_gpso.operators.crossover import UNWEIGHTED_CROSSOVERS, WEIGHTED_CROSSOVERS, named
from deap_gpso.problems.base import PAPER_POPULATION, PaperProblem, Problem
from deap_gpso.swarm.settings import limit_height
from deap_gpso.swarm.swarm import Swarm
from deap_gpso.trees.geometry import Individual

Method: TypeAlias = Callable[[Problem, Meter], Individual | None]


@dataclass(frozen=True, kw_only=True)
class GPSO:
    """`eaGPSO` on the problem's toolbox.

    Attributes:
        population: The size of the initial population; by default 300, or the paper's 100.
        crossover: "subtree", "one-point" or "homologous"; by default the toolbox's.
        paper: Use the preset of the ant or the sextic.
        options: Keywords for `eaGPSO`, which override the preset's.
    """

    population: int | None = None
    crossover: str | None = None
    paper: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self, problem: Problem, evaluate: Meter) -> Individual:
        """Search, and return the swarm's best."""
        toolbox = _toolbox(problem, evaluate, self.paper)
        if self.crossover:
            toolbox.register("mate", named(WEIGHTED_CROSSOVERS, self.crossover))
        preset = {}
        if self.paper:
            preset = _paper_problem(problem).paper_settings(crossover=self.crossover or "subtree")
            weights = {"inertia", "memory", "sociality"}
            if weights & self.options.keys():  # the preset's others would not sum to 1 with them
                preset = {name: value for name, value in preset.items() if name not in weights}
        size = self.population or (PAPER_POPULATION if self.paper else 300)
        population = toolbox.population(n=min(size, evaluate.budget))
        options = {"verbose": False, "progress": False, **preset, **self.options}
        if "checkpoint" in options:
            return _resumable(population, toolbox, problem, evaluate, options)
        eaGPSO(population, toolbox, max_evaluations=evaluate.budget, **options)
        return tools.selBest(population, 1)[0]


@dataclass(frozen=True, kw_only=True)
class SimpleGP:
    """`algorithms.eaSimple` as DEAP's examples set it up, with the problem's `mutate` and `select`.

    The crossover is `gp.cxOnePoint`, and trees are held to height 17.
    """

    population: int = 300
    cxpb: float = 0.5
    mutpb: float = 0.1
    paper: bool = False

    def __call__(self, problem: Problem, evaluate: Meter) -> None:
        """Search."""
        toolbox = _toolbox(problem, evaluate, self.paper)
        toolbox.register("mate", gp.cxOnePoint)
        for name in ("mate", "mutate"):
            toolbox.decorate(name, limit_height)
        population = toolbox.population(n=self.population)
        rates = check_chance("cxpb", self.cxpb), check_chance("mutpb", self.mutpb)
        algorithms.eaSimple(population, toolbox, *rates, evaluate.budget, verbose=False)


@dataclass(frozen=True, kw_only=True)
class Crowding:
    """`eaDeterministicCrowding` with the unweighted "subtree", "one-point" or "homologous"."""

    population: int = PAPER_POPULATION
    crossover: str = "subtree"
    cxpb: float = 0.6
    mutpb: float = 1.0
    paper: bool = False

    def __call__(self, problem: Problem, evaluate: Meter) -> None:
        """Search."""
        toolbox = _toolbox(problem, evaluate, self.paper)
        toolbox.register("mate", named(UNWEIGHTED_CROSSOVERS, self.crossover))
        population = toolbox.population(n=self.population)
        eaDeterministicCrowding(
            population, toolbox, self.cxpb, self.mutpb, evaluate.budget, verbose=False
        )


@dataclass(frozen=True, kw_only=True)
class RandomSearch:
    """`eaRandomSearch`, the paper's initialisation search."""

    population: int = PAPER_POPULATION
    paper: bool = False

    def __call__(self, problem: Problem, evaluate: Meter) -> None:
        """Search."""
        toolbox = _toolbox(problem, evaluate, self.paper)
        population = toolbox.population(n=self.population)
        eaRandomSearch(population, toolbox, evaluate.budget, verbose=False)


@dataclass(frozen=True, kw_only=True)
class MutationSearch:
    """`eaMutationSearch`, by default with the paper's single walker."""

    population: int = 1
    paper: bool = False

    def __call__(self, problem: Problem, evaluate: Meter) -> None:
        """Search."""
        toolbox = _toolbox(problem, evaluate, self.paper)
        population = toolbox.population(n=self.population)
        eaMutationSearch(population, toolbox, evaluate.budget, verbose=False)


def _resumable(
    population: list[Individual], toolbox: Any, problem: Problem, meter: Meter, options: Any
) -> Individual:
    """Let the swarm keep the count and the best, which it carries from one process to the next."""
    toolbox.evaluate = options.pop("evaluate", problem.evaluate)
    swarms: set[Swarm] = set()
    options |= {"pset": problem.pset, "callback": lambda swarm, _: swarms.add(swarm)}
    try:
        _, logbook = eaGPSO(population, toolbox, max_evaluations=meter.budget, **options)
    finally:
        for swarm in swarms:  # after Ctrl-C, back at the generation that was saved
            meter.best, meter.spent = swarm.best, swarm.evaluations
    meter.spent = sum(logbook.select("nevals"))
    return tools.selBest(population, 1)[0]


def _toolbox(problem: Problem, evaluate: Callable[..., Any], paper: bool) -> base.Toolbox:
    toolbox = _paper_problem(problem).toolbox(paper=True) if paper else problem.toolbox()
    toolbox.evaluate = evaluate
    return toolbox


def _paper_problem(problem: Problem) -> PaperProblem:
    if not isinstance(problem, PaperProblem):
        raise ValueError(
            f"Only the ant and the sextic have a paper preset, not {type(problem).__name__}. "
            "Leave out paper=True."
        )
    return problem
