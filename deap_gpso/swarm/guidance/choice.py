"""Which guidance a swarm's options ask for."""

from collections.abc import Callable
from typing import Any

from deap import base

from deap_gpso.swarm.guidance.base import Guidance
from deap_gpso.swarm.guidance.ranked import Ranked
from deap_gpso.trees.geometry import Individual


def choose_guidance(
    guidance: str | Guidance,
    toolbox: base.Toolbox,
    sample: Individual,
    key: Callable[[Individual], Any] | None,
) -> tuple[str, Guidance]:
    """Return the name and the guidance. A checkpoint stores the name, and resumes with it."""
    if isinstance(guidance, Guidance):
        return type(guidance).__name__, guidance
    if guidance not in ("auto", "ranked"):
        raise ValueError(f"Expected guidance 'auto', 'ranked' or a Guidance, got {guidance!r:.60}.")
    return "ranked", Ranked(key)
