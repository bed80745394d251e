"""Resuming a saved run, once some of its trees have been scored afresh."""

import sys
from typing import Any

import numpy as np
from deap import base, tools

from deap_gpso.noise import same_values
from deap_gpso.randomness import random_state_kept, set_random_state
from deap_gpso.runs.checkpoint import Checkpoint
from deap_gpso.runs.checkpoint.state import Snapshot
from deap_gpso.scoring import admit, rank, score
from deap_gpso.swarm.swarm import Swarm
from deap_gpso.trees.geometry import Individual

SAMPLE = 8  # stored trees that are scored afresh; and scores of the first, if any differs


def resume(
    file: Checkpoint,
    saved: Snapshot,
    swarm: Swarm,
    toolbox: base.Toolbox,
    logbook: tools.Logbook,
    has_callback: bool,
) -> bool:
    """Bring a run to its saved state, and tell whether the scores in it are out of date."""
    swarm.restore(saved.swarm)
    rescoring = swarm.rescoring
    points = rescoring.found() if saved.swarm["positions"] else []
    stored = [point.individual for point in points if point.rank]
    stored = stored or [new.individual for new, _ in saved.swarm["waiting"] if rank(new.individual)]
    with random_state_kept():
        difference = _difference(stored[:: max(1, len(stored) // SAMPLE)][:SAMPLE], toolbox)
    # A callback may change the task, and so may a run that has met noise or change before.
    if difference and not (has_callback or rescoring.noisy or rescoring.changed or rescoring.tasks):
        raise file.refusal(
            f"{difference}, so evaluate, its data or a terminal has changed. To go on with the new "
            "task, pass eaGPSO the earlier population, with its fitness values deleted"
        )
    saved.restore(swarm, logbook)
    set_random_state(saved.random_state)
    if logbook and not saved.halloffame:
        admit(swarm.halloffame, swarm.population)
    # Elsewhere the run's own probes notice, and just as those of an unbroken run would.
    if difference and (
        not swarm.settings["rescore"] or (rescoring.noisy and not rescoring.changed)
    ):
        rescoring.announced = True
    print(
        f"Resuming {file.path} after {len(logbook)} generation(s) and {swarm.evaluations:,} "
        f"evaluations.{f' Its bests will be scored again: {difference}.' if difference else ''}",
        file=sys.stderr,
    )
    return bool(difference)


def _difference(stored: list[Individual], toolbox: base.Toolbox) -> str | None:
    """Describe a fresh score that noise does not explain, if there is one."""
    for old, new in zip(stored, _afresh(stored, toolbox), strict=True):
        if not same_values(old.fitness.wvalues, new.fitness.wvalues):
            totals = [_total(again) for again in [new, *_afresh([old] * SAMPLE, toolbox)]]
            spread = np.ptp(totals)
            if spread and abs(_total(old) - np.median(totals)) <= 2 * spread:
                return None
            return f"a tree that scored {old.fitness!s:.60} now scores {new.fitness!s:.60}"
    return None


def _afresh(stored: list[Individual], toolbox: base.Toolbox) -> list[Individual]:
    twins = list(map(toolbox.clone, stored))
    for twin in twins:
        del twin.fitness.values
    score(twins, toolbox)
    return twins


def _total(individual: Individual) -> Any:
    return np.array(individual.fitness.wvalues, float).sum()
