"""Lets the pickled problems and trees of release 0.1.0 find the modules that they name."""

import sys

from deap_gpso.regression import interpreter, operators

sys.modules["deap_gpso.problems.functions"] = operators
sys.modules["deap_gpso.problems.interpreter"] = interpreter
