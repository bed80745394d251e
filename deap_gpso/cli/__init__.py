"""The command line: `deap-gpso fit`, `predict`, `run PROBLEM` and `reproduce STUDY`."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version

from deap_gpso.cli import fit, paper_problems, predict, reproduce, vector_field
from deap_gpso.cli.run import INTERRUPTED


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    parser = argparse.ArgumentParser(prog="deap-gpso", description="Particle swarms for DEAP.")
    parser.add_argument("--version", action="version", version=version("deap-gpso"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    fit.add_command(commands)
    predict.add_command(commands)
    problems = commands.add_parser("run", help="search on one problem").add_subparsers(
        required=True, dest="problem"
    )
    paper_problems.add_commands(problems)
    vector_field.add_command(problems)
    reproduce.add_command(commands)

    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # users' names must survive a redirection
    note = cache(lambda text: print(f"deap-gpso: note: {text}", file=sys.stderr))  # each once
    try:
        with warnings.catch_warnings(action="always", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: note(str(message))
            status: int = args.command(args)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except (ValueError, OSError, ModuleNotFoundError) as error:
        print(f"deap-gpso: error: {error}", file=sys.stderr)
        return 2
    return status
