"""Guidances own a swarm's bests, and say which of them each particle follows."""

from deap_gpso.swarm.guidance.base import Guidance, Point

__all__ = ["Guidance", "Point"]
