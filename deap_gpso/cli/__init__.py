"""The command line: `deap-gpso run PROBLEM` and `deap-gpso reproduce STUDY`."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version

from deap_gpso.cli import paper_problems, reproduce, vector_field
from deap_gpso.cli.run import INTERRUPTED


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    parser = argparse.ArgumentParser(prog="deap-gpso", description="Particle swarms for DEAP.")
    parser.add_argument("--version", action="version", version=version("deap-gpso"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    problems = commands.add_parser("run", help="search on one problem").add_subparsers(
        required=True, dest="problem"
    )
    paper_problems.add_commands(problems)
    vector_field.add_command(problems)
    reproduce.add_command(commands)

    args = parser.parse_args(argv)
    try:
        status: int = args.command(args)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except (ValueError, OSError, ModuleNotFoundError) as error:
        print(f"deap-gpso: error: {error}", file=sys.stderr)
        return 2
    return status
