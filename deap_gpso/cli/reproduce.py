"""`deap-gpso reproduce STUDY`."""

import argparse
from pathlib import Path
from typing import Any

from deap_gpso.cli.options import at_least, given


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the studies that `reproduce` can run."""
    studies = parser.add_subparsers(required=True, dest="study")
    psp = _add_study(studies, "psp", "particle swarm programming on the ant and the sextic")
    psp.add_argument(
        "--full",
        nargs="?",
        const="both",
        choices=("gpso", "crowding", "both"),
        help="also run the parameter sweeps; default: both",
    )
    psp.add_argument("--sweep-runs", type=at_least(1), metavar="N", help="runs a swept setting")
    psp.set_defaults(command=_reproduce_psp)
    fields = _add_study(studies, "vector-field", "evolved swarm rules in five vector fields")
    fields.set_defaults(command=_reproduce_vector_field)


def _add_study(studies: Any, name: str, summary: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = studies.add_parser(name, help=summary)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="results; a rerun resumes from here")
    add("--runs", type=at_least(1), metavar="N", help="runs of each method")
    add("--evaluations", type=at_least(1), metavar="N", help="budget of each run")
    engine = parser.add_mutually_exclusive_group()
    engine.add_argument("--jobs", type=at_least(1), metavar="N", help="local processes; default: 1")
    engine.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler to run on")
    return parser


def _study_options(args: argparse.Namespace) -> dict[str, Any]:
    return given(args, "runs", "evaluations", "jobs", "scheduler")


def _reproduce_psp(args: argparse.Namespace) -> int:
    from deap_gpso.experiments.papers.psp import reproduce_psp  # needs the extra

    sweeps = {"gpso": ["GPSO"], "crowding": ["Crowding"], "both": ["GPSO", "Crowding"]}
    text, failed = reproduce_psp(
        args.out, sweeps.get(args.full, []), sweep_runs=args.sweep_runs, **_study_options(args)
    )
    print(text)
    return 1 if failed else 0


def _reproduce_vector_field(args: argparse.Namespace) -> int:
    from deap_gpso.experiments.papers.vector_fields import reproduce_vector_field

    text, failed = reproduce_vector_field(args.out, **_study_options(args))
    print(text)
    return 1 if failed else 0
