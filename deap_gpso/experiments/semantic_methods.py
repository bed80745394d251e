"""The second paper's GP, GSGP and MIX-m% systems, for any problem with numeric trees."""

from dataclasses import dataclass
from functools import partial

from deap import algorithms, gp, tools

from deap_gpso.algorithms.edda import initEDDA, map_with_nan_last
from deap_gpso.checks import check_count
from deap_gpso.experiments.meter import Meter
from deap_gpso.operators.semantic import (
    DEFAULT_STEP,
    check_shares,
    mutMix,
    semantic_primitives,
)
from deap_gpso.problems.base import Problem
from deap_gpso.swarm.settings import limit_height

STARTS = ("edda", "ramped")


@dataclass(frozen=True, kw_only=True)
class SemanticGP:
    """`algorithms.eaMuPlusLambda` with `mutMix` and no crossover: GP, GSGP or a mixture.

    Each generation makes `population` mutants, and tournaments among parents and mutants choose
    the next. The mutations' random trees are at most 2 high. Pure GP is held to height 17. The
    others grow without limit, so `gp.compile` can score them for about 200 generations.

    Examples:
        >>> from deap_gpso.experiments import run_study
        >>> from deap_gpso.problems import Sextic
        >>> methods = {"GSGP": SemanticGP(gsgp_share=1), "MIX-25": SemanticGP(gsgp_share=0.25)}
        >>> len(run_study({"sextic": Sextic}, methods, evaluations=100, seeds=1))
        2

    Attributes:
        gsgp_share: The share of mutations, and of EDDA's demes, that are semantic: 0 is GP, 1 is
            GSGP, and 0.25 is MIX-25%.
        start: "edda", whose evaluations count in the budget, or "ramped" for the problem's own
            initial population.
        population: Individuals in the run, and so the number of demes.
        tournament: The size of the run's tournaments.
        step: The semantic mutation's step, or its range, in the units of the trees' output.
        deme_size: Individuals in each of EDDA's demes.
        deme_generations: Generations that each deme evolves for.
    """

    gsgp_share: float = 0.5
    start: str = "edda"
    population: int = 50
    tournament: int = 2
    step: float | tuple[float, float] = DEFAULT_STEP
    deme_size: int = 10
    deme_generations: int = 3

    def __post_init__(self) -> None:
        check_shares(gsgp_share=self.gsgp_share)
        check_count("population", self.population, 1)
        check_count("tournament", self.tournament, 1)
        if self.start not in STARTS:
            raise ValueError(f"Expected start to be 'edda' or 'ramped', got {self.start!r}.")

    def __call__(self, problem: Problem, evaluate: Meter) -> None:
        """Search."""
        toolbox = problem.toolbox()
        toolbox.evaluate = evaluate
        expr, ops = partial(gp.genGrow, min_=0, max_=2), semantic_primitives(problem.pset)
        size, share = self.population, self.gsgp_share
        if self.start == "edda":
            population = initEDDA(
                toolbox,
                size,
                expr=expr,
                ops=ops,
                gsgp_share=share,
                deme_size=self.deme_size,
                ngen=self.deme_generations,
                step=self.step,
            )
        else:
            population = toolbox.population(n=size)
        toolbox.register("map", map_with_nan_last, toolbox.map)
        toolbox.register("select", tools.selTournament, tournsize=self.tournament)
        toolbox.register("mutate", mutMix, expr=expr, ops=ops, gsgp_share=share, step=self.step)
        if not share:
            toolbox.decorate("mutate", limit_height)
        algorithms.eaMuPlusLambda(
            population, toolbox, size, size, 0.0, 1.0, evaluate.budget, verbose=False
        )
