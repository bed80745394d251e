"""Swarms that search under the push of a vector field, and the evolution of their rules."""

from deap_gpso.vectorfield.field import VectorField
from deap_gpso.vectorfield.flight.objectives import Plume
from deap_gpso.vectorfield.flight.simulator import Flight, Paths, simulate
from deap_gpso.vectorfield.rules.export import equation
from deap_gpso.vectorfield.rules.problem import RuleProblem

__all__ = ["Flight", "Paths", "Plume", "RuleProblem", "VectorField", "equation", "simulate"]
