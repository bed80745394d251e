"""`deap-gpso run vector-field`."""

import argparse
import math
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from deap import tools

from deap_gpso.cli.field_files import add_field_options, read_field
from deap_gpso.cli.options import add_run_options, at_least, given, refuse_unused, swarm_options
from deap_gpso.cli.run import Task, pruned, run
from deap_gpso.experiments.meter import Meter
from deap_gpso.experiments.methods import GPSO, Method
from deap_gpso.experiments.semantic_methods import STARTS, SemanticGP
from deap_gpso.files import check_writable, write_whole
from deap_gpso.runs.checkpoint import stored_settings
from deap_gpso.vectorfield import RuleProblem, equation, simulate
from deap_gpso.vectorfield.flight.objectives import OBJECTIVES
from deap_gpso.vectorfield.flight.simulator import (
    DEFAULT_PARTICLES,
    DEFAULT_STEPS,
    check_kept_moves,
)
from deap_gpso.vectorfield.rules.problem import CANDIDATES, RADIUS, TUNING_EVALUATIONS

EVALUATIONS = 4_000


def add_command(problems: Any) -> None:
    """Add the problem to the `run` command."""
    parser = problems.add_parser("vector-field", help="evolve a swarm's rule for a wind or current")
    add_field_options(parser)
    add = parser.add_argument
    add(
        "--method",
        type=_method_name,
        default="gpso",
        help="gpso (default), gp, gsgp, or mix-M with M%% semantic mutations, such as mix-50",
    )
    add(
        "--start",
        choices=("warm", *STARTS),
        help="warm (variants of standard PSO among random trees) is the default for gpso, edda for "
        "the others; any method can start from ramped half-and-half",
    )
    add("--objective", choices=tuple(OBJECTIVES), help="default: sphere")
    add("--optima", type=at_least(1), metavar="N", help="optima to train on; see the manual")
    add("--runs", type=at_least(1), metavar="N", help="flights for each optimum")
    add("--particles", type=at_least(1), metavar="N", help="size of a flying swarm; default: 20")
    add("--steps", type=at_least(1), metavar="N", help="length of a flight; default: 50")
    add("--max-speed", type=float, help="default: a fifteenth of the field's mean side")
    add(
        "--drift",
        action=argparse.BooleanOptionalAction,
        help="let a rule feel its last drift; default: unless the push is cells",
    )
    add("--radius", type=float, help="a source counts as found within it; default: 1%% of a side")
    add("--export", type=Path, metavar="FILE", help="save the rule as a stand-alone numpy module")
    add_run_options(parser, evaluations=EVALUATIONS)
    parser.set_defaults(command=partial(run, _task))


def _task(args: argparse.Namespace) -> Task:
    if args.export:
        _check_export(args.export)
    field = read_field(args)
    stored = stored_settings(args.checkpoint) if args.checkpoint else {}
    if field.push == "drift":
        _check_stored_push(stored, args.checkpoint)
    radius = RADIUS * field.mean_side if args.radius is None else args.radius
    if not 0 < radius < math.inf:
        raise ValueError(f"Expected --radius to be a positive length, got {radius:g}.")
    task = given(args, "objective", "particles", "steps", "max_speed")
    start = args.start or ("warm" if args.method == "gpso" else "edda")
    options = given(args, "optima", "runs", "seed", "drift")
    keeps_flights = bool(stored) and "the problem's picked flights" not in stored  # as it began
    if start == "warm" and not given(args, "optima", "runs") and not keeps_flights:
        options["optima"] = "picked"
    problem = RuleProblem(field, warm_start=start == "warm", **task, **options)
    if args.plot:
        check_kept_moves(task.get("particles", DEFAULT_PARTICLES), task.get("steps", DEFAULT_STEPS))
    hall = tools.HallOfFame(CANDIDATES)
    rivals = {"standard": problem.standard_rule()}

    def choose(best: Any, meter: Meter) -> Any:
        rule = problem.choose([best, *(hall or (tree for _, tree in meter.improvements))])
        return problem.choose([pruned(rule, meter), rule])

    def finish(rule: Any) -> dict[str, Any]:
        if args.export:
            write_whole(args.export, problem.export(rule).encode())
        with suppress(KeyboardInterrupt):  # the rule is worth more than its rival
            rivals["tuned"] = problem.tuned_rule(min(TUNING_EVALUATIONS, args.evaluations))
        return _report(problem, rule, rivals, radius)

    def draw(plot: Any, rule: Any, figure: Any) -> None:
        rules = {"evolved rule": rule} | {f"{name} PSO": rival for name, rival in rivals.items()}
        case: dict[str, Any] = task | {"seed": args.seed + 1, "paths": True}
        flights = {name: simulate(field, rules[name], **case) for name in rules}
        plot.compare_flights(flights, figure=figure)

    return Task(problem, _method(args, problem, start, hall), draw, finish, choose, panels=3)


def _report(
    problem: RuleProblem, rule: Any, rivals: dict[str, Any], radius: float
) -> dict[str, Any]:
    report = {"equation": equation(rule), "size": len(rule), "radius": radius}
    report |= problem.assess(rule, radius=radius)
    for name, rival in rivals.items():
        figures = {"equation": equation(rival), "fitness": problem.evaluate(rival)[0]}
        figures |= problem.assess(rival, radius=radius)
        report |= {f"{name}_{key}": value for key, value in figures.items()}
    return report


def _method_name(text: str) -> str:
    mix = re.fullmatch(r"mix-(\d+(\.\d+)?)", text)
    if text not in ("gpso", "gp", "gsgp") and not (mix and float(mix[1]) <= 100):
        raise argparse.ArgumentTypeError(
            f"expected gpso, gp, gsgp, or mix-M with M from 0 to 100, got {text!r}"
        )
    return text


def _method(args: argparse.Namespace, problem: RuleProblem, start: str, hall: Any) -> Method:
    if args.method == "gpso":
        if start == "edda":
            raise ValueError("--start edda does not apply to --method gpso. Use warm or ramped.")
        options = swarm_options(args) | {"halloffame": hall}
        return GPSO(options=options, **given(args, "population", "crossover"))
    refuse_unused(args)
    percent = {"gp": "0", "gsgp": "100"}.get(args.method, args.method.removeprefix("mix-"))
    # A step is a velocity, so it follows the field's scale. The limit may be infinite.
    longest_step = min(problem.max_speed, np.diff(problem.field.bounds).max())
    return SemanticGP(
        gsgp_share=float(percent) / 100,
        step=(0.0, longest_step),
        start="edda" if start == "edda" else "ramped",
        **given(args, "population"),
    )


def _check_stored_push(stored: dict[str, Any], path: Path) -> None:
    if "the problem's field" in stored and stored.get("the problem's push", "cells") == "cells":
        raise ValueError(
            f"The run in {path} was pushed by the sum over cells. Add --push cells to resume it, "
            "or choose another path to start a new run with drift."
        )


def _check_export(path: Path) -> None:
    """Fail before the search, not after it."""
    if path.suffix != ".py" or path.is_dir():
        raise ValueError(f"Expected --export to name a .py file, got {path}. Try rule.py.")
    check_writable(path)
