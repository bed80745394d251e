"""Fields: their grids, their land, how they push a particle, and how datasets become them."""

from deap_gpso.vectorfield.field.field import NAMED_FIELDS, VectorField

__all__ = ["NAMED_FIELDS", "VectorField"]
