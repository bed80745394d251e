"""The modules that pickles of release 0.1.0 name, and where their contents are now."""

import sys

from deap_gpso.regression import interpreter, operators

sys.modules["deap_gpso.problems.functions"] = operators
sys.modules["deap_gpso.problems.interpreter"] = interpreter
