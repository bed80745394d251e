"""Pictures of how a search goes."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from deap_gpso.operators.distance import shd
from deap_gpso.plot.canvas import BLUE, GREY, axes_or_new
from deap_gpso.trees.geometry import Individual

History = Sequence[Sequence[Individual]]

_PARTICLES, _MOMENTS = 30, 12  # the most that are compared, since the cost is quadratic


def diversity(history: History, *, ax: Axes | None = None) -> Axes:
    """Draw the mean `shd` between particles over time, from 30 of them at most.

    Examples:
        >>> from deap_gpso import eaGPSO, problems
        >>> toolbox, history = problems.SantaFeAnt().toolbox(), []
        >>> record = lambda swarm, logbook: history.append(swarm.positions)
        >>> _ = eaGPSO(toolbox.population(9), toolbox, 4, callback=record, verbose=False)
        >>> ax = diversity(history)

    Args:
        history: `swarm.positions` after each generation.
        ax: Where to draw.
    """
    means = [
        np.mean([shd(*pair) for pair in combinations(positions, 2)])
        for positions in _sampled(history)
    ]
    ax = axes_or_new(ax)
    ax.plot(means, color=BLUE)
    ax.set(xlabel="generation", ylabel="mean SHD between particles", ylim=(0, 1))
    return ax


def swarm_flight(history: History, *, ax: Axes | None = None) -> Axes:
    """Draw the particles' flight, laid out so that distances on the page approximate `shd`.

    It shows 30 particles at 12 moments at most. The arguments are those of `diversity`.
    """
    sampled = _sampled(history)
    moments = _spread(len(sampled), _MOMENTS)
    trees = [individual for moment in moments for individual in sampled[moment]]
    spots = _scaled_layout(trees).reshape(len(moments), -1, 2)
    ax = axes_or_new(ax, (6, 5))
    ax.plot(spots[..., 0], spots[..., 1], color=GREY, linewidth=0.4, alpha=0.25, zorder=0)
    generations = np.repeat(moments, spots.shape[1])
    dots = ax.scatter(spots[..., 0], spots[..., 1], c=generations, s=22, edgecolors="none")
    ax.figure.colorbar(dots, ax=ax, label="generation")
    ax.set(
        aspect="equal", adjustable="datalim", xlabel="SHD, first axis", ylabel="SHD, second axis"
    )
    return ax


def _spread(count: int, most: int) -> list[int]:
    return list(np.linspace(0, count - 1, min(count, most)).round().astype(int))


def _sampled(history: History) -> History:
    if not history or len({len(positions) for positions in history}) > 1 or len(history[0]) < 2:
        raise ValueError(
            "Expected the positions of two or more particles, once a generation. Record them with "
            "callback=lambda swarm, logbook: history.append(swarm.positions)"
        )
    chosen = _spread(len(history[0]), _PARTICLES)
    return [[positions[index] for index in chosen] for positions in history]


def _scaled_layout(trees: Sequence[Individual]) -> Any:
    """Place trees in the plane by classical multidimensional scaling."""
    squares = np.zeros((len(trees), len(trees)))
    squares[np.triu_indices(len(trees), 1)] = [shd(*pair) ** 2 for pair in combinations(trees, 2)]
    centring = np.eye(len(trees)) - 1 / len(trees)
    values, vectors = np.linalg.eigh(-centring @ (squares + squares.T) @ centring / 2)
    return vectors[:, [-1, -2]] * np.sqrt(values[[-1, -2]].clip(0))
