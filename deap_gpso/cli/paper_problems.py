"""`deap-gpso run ant` and `deap-gpso run sextic`."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from deap_gpso.cli.options import add_run_options, at_least, given, refuse_unused, swarm_options
from deap_gpso.cli.run import Task, run
from deap_gpso.experiments import methods
from deap_gpso.problems import SantaFeAnt, Sextic
from deap_gpso.problems.base import PAPER_EVALUATIONS, PaperProblem

# Each baseline, with the options that it takes.
_BASELINES: dict[str, tuple[Callable[..., methods.Method], tuple[str, ...]]] = {
    "gp": (methods.SimpleGP, ("cxpb", "mutpb")),
    "crowding": (methods.Crowding, ("cxpb", "mutpb", "crossover")),
    "random": (methods.RandomSearch, ()),
    "mutation": (methods.MutationSearch, ()),
}


def add_commands(problems: Any) -> None:
    """Add both problems to the `run` command."""
    ant = problems.add_parser("ant", help="the Santa Fe ant trail")
    ant.add_argument("--steps", type=at_least(1), help="the ant's budget; default: 400")
    ant.add_argument("--trail", type=Path, metavar="FILE", help="rows of '#' (food) and '.'")
    ant.add_argument("--progn3", action="store_true", help="add the three-step sequence")
    ant.set_defaults(command=partial(run, _ant))
    sextic = problems.add_parser("sextic", help="symbolic regression of x^6 - 2x^4 + x^2")
    sextic.set_defaults(command=partial(run, _sextic))
    for parser in (ant, sextic):
        parser.add_argument(
            "--method",
            choices=("gpso", *_BASELINES),
            default="gpso",
            help="the swarm (default), DEAP's eaSimple, deterministic crowding, "
            "initialisation search or mutation search",
        )
        parser.add_argument("--paper", action="store_true", help="the paper's settings exactly")
        parser.add_argument("--cxpb", type=float, help="chance of a crossover in gp and crowding")
        add_run_options(parser, evaluations=PAPER_EVALUATIONS)


def _ant(args: argparse.Namespace) -> Task:
    ant = SantaFeAnt(progn3=args.progn3, **given(args, "steps", "trail"))
    return Task(ant, _method(args, ant), lambda plot, best, ax: plot.ant_path(ant, best, ax=ax))


def _sextic(args: argparse.Namespace) -> Task:
    sextic = Sextic()

    def draw(plot: Any, best: Any, ax: Any) -> None:
        plot.fit(partial(sextic.predict, best), sextic.points[:, None], sextic.targets, ax=ax)

    return Task(sextic, _method(args, sextic), draw)


def _method(args: argparse.Namespace, problem: PaperProblem) -> methods.Method:
    if args.method == "gpso":
        options = swarm_options(args)
        refuse_unused(args, "crossover", *options, others=("cxpb",))
        return methods.GPSO(
            paper=args.paper, options=options, **given(args, "population", "crossover")
        )
    make, used = _BASELINES[args.method]
    refuse_unused(args, *used, others=("cxpb",))
    chosen = given(args, "population", *used)
    if args.paper and args.method == "crowding":
        mutpb, cxpb = problem.paper_rates[args.crossover or "subtree"]
        chosen = {"mutpb": mutpb, "cxpb": cxpb} | chosen
    return make(paper=args.paper, **chosen)
