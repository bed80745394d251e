"""Any tree as a sympy expression. Names only ever become symbols; no text is parsed."""

from deap_gpso.symbolic.conversion import to_sympy

__all__ = ["to_sympy"]
