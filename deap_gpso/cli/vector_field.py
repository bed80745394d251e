"""`deap-gpso run vector-field`."""

import argparse
import re
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from deap_gpso.cli.options import add_run_options, at_least, given, refuse_unused, swarm_options
from deap_gpso.cli.run import Task, run
from deap_gpso.experiments.methods import GPSO, Method
from deap_gpso.experiments.semantic_methods import STARTS, SemanticGP
from deap_gpso.vectorfield import RuleProblem, VectorField, equation, simulate
from deap_gpso.vectorfield.field import NAMED_FIELDS
from deap_gpso.vectorfield.objectives import OBJECTIVES

EVALUATIONS = 4_000


def add_command(problems: Any) -> None:
    """Add the problem to the `run` command."""
    parser = problems.add_parser("vector-field", help="evolve a swarm's rule for a wind or current")
    add = parser.add_argument
    add(
        "--field",
        default="tornado",
        help=f"{', '.join(NAMED_FIELDS)}, or a .npz file with the arrays u, v and bounds; "
        "default: %(default)s",
    )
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
    add("--optima", type=at_least(1), metavar="N", help="optima to train on; default: 32")
    add("--runs", type=at_least(1), metavar="N", help="flights for each optimum; default: 4")
    add("--particles", type=at_least(1), metavar="N", help="size of a flying swarm; default: 20")
    add("--steps", type=at_least(1), metavar="N", help="length of a flight; default: 50")
    add("--max-speed", type=float, help="default: a fifteenth of the field's mean side")
    add("--export", type=Path, metavar="FILE", help="save the rule as a stand-alone numpy module")
    add_run_options(parser, evaluations=EVALUATIONS)
    parser.set_defaults(command=partial(run, _task))


def _task(args: argparse.Namespace) -> Task:
    field = _field(args.field)
    task = given(args, "objective", "particles", "steps", "max_speed")
    start = args.start or ("warm" if args.method == "gpso" else "edda")
    cases = given(args, "optima", "runs", "seed")
    problem = RuleProblem(field, warm_start=start == "warm", **task, **cases)
    method = _method(args, problem, start)
    if args.export:
        _check_export(args.export)

    def draw(plot: Any, rule: Any, ax: Any) -> None:
        plot.flight_paths(simulate(field, rule, seed=args.seed + 1, paths=True, **task), ax=ax)

    def finish(rule: Any) -> dict[str, Any]:
        if args.export:
            args.export.write_text(problem.export(rule), encoding="utf-8")
        return {"equation": equation(rule), "size": len(rule), **problem.measures(rule)}

    return Task(problem, method, draw, finish)


def _method_name(text: str) -> str:
    mix = re.fullmatch(r"mix-(\d+(\.\d+)?)", text)
    if text not in ("gpso", "gp", "gsgp") and not (mix and float(mix[1]) <= 100):
        raise argparse.ArgumentTypeError(
            f"expected gpso, gp, gsgp, or mix-M with M from 0 to 100, got {text!r}"
        )
    return text


def _method(args: argparse.Namespace, problem: RuleProblem, start: str) -> Method:
    if args.method == "gpso":
        if start == "edda":
            raise ValueError("--start edda does not apply to --method gpso. Use warm or ramped.")
        return GPSO(options=swarm_options(args), **given(args, "population", "crossover"))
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


def _field(name: str) -> VectorField:
    if name in NAMED_FIELDS:
        return VectorField.named(name)
    remedy = "Write one with numpy.savez(file, u=u, v=v, bounds=((xmin, xmax), (ymin, ymax)))."
    if not zipfile.is_zipfile(name):
        raise ValueError(
            f"Expected --field to be {', '.join(NAMED_FIELDS)} or a .npz file, got {name!r}. "
            + remedy
        )
    with np.load(name) as arrays:
        missing = [key for key in ("u", "v", "bounds") if key not in arrays]
        if missing:
            raise ValueError(f"{name} has no array named {' or '.join(missing)}. {remedy}")
        return VectorField(arrays["u"], arrays["v"], arrays["bounds"])


def _check_export(path: Path) -> None:
    """Fail before the search, not after it."""
    if path.suffix != ".py" or path.is_dir():
        raise ValueError(f"Expected --export to name a .py file, got {path}. Try rule.py.")
    path.parent.mkdir(parents=True, exist_ok=True)
