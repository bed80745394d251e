"""Removing what does not help from a tree."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from statistics import NormalDist
from typing import Any, Literal, TypeAlias

import numpy as np
from deap import base

from deap_gpso.checks import check_count, check_population, require
from deap_gpso.randomness import random_state_kept, seed_generators
from deap_gpso.scoring import plain_numbers, score
from deap_gpso.trees.geometry import Individual, children, slot_types, subtree_ends
from deap_gpso.trees.identity import holds, node_label
from deap_gpso.trees.layout import Genome, Layout, genome_of, set_genome

# "seeded" noise comes from the global generators, so two trees can be given the same.
_Noise: TypeAlias = Literal["none", "seeded", "other"]

_PROBES = 8  # equal scores that show there is no noise
_SEEDS = 24  # on each of which a candidate must be no worse
_CONFIRMATIONS = 2


def prune(individual: Individual, toolbox: base.Toolbox, *, max_evaluations: int = 2000) -> Any:
    """Return a new, scored individual that is as small as can be found, and no worse.

    A subtree gives way to one of its descendants, or to a leaf of the same tree, wherever the types
    fit and none of the fitness values gets worse. A candidate for which `evaluate` raises, or that
    a `staticLimit` on the swarm's `mate` rejects, is passed over. Under noise, trees are compared
    on many scores, and the fitness that comes back is a mean of fresh ones.

    Examples:
        >>> from deap_gpso import parse_tree, problems
        >>> ant = problems.SantaFeAnt()
        >>> toolbox = ant.toolbox()
        >>> tree = toolbox.individual()
        >>> tree[0 : len(tree)] = parse_tree("if_food_ahead(move, progn2(left, left))", ant.pset)
        >>> small = prune(tree, toolbox)
        >>> len(small) < len(tree), small.fitness.values >= ant.evaluate(tree)
        (True, True)

    Args:
        individual: A tree or a list of trees, with a fitness. It is not changed.
        toolbox: Has `evaluate`, `map` and `clone`.
        max_evaluations: The most calls of `evaluate` to spend.
    """
    check_population([individual])
    require(toolbox, "evaluate", "map", "clone")
    trials = _Trials(individual, toolbox, check_count("max_evaluations", max_evaluations, 1))
    original = genome_of(individual)
    answer = [trials.run(original)]
    with suppress(_BudgetSpent):
        probes = min(max(max_evaluations // 20, 1), _PROBES)
        answer += [trials.run(original) for _ in range(probes - 1 or 1)]
        noise = _noise(trials, original, answer)
        # Scores of the original and of a candidate in the search, and of both to confirm it.
        sample = max(max_evaluations // 10, 2)
        few = min(sample, _SEEDS)
        known, each, fresh = {
            "none": (1, 1, probes),
            "seeded": (few, few, few),
            "other": (sample, max(few, sample // 3), sample),
        }[noise]

        trials.reserve = (1 + _CONFIRMATIONS) * fresh
        steps = []
        with suppress(_BudgetSpent):
            bar, allowed = _Bar(trials, original, noise, known), _limits(trials, original)
            for step in _shrink(original, lambda it: bool(bar.cleared(it, each)) and allowed(it)):
                steps.append(step)

        trials.reserve = 0
        bar = _Bar(trials, original, noise, fresh)  # scores that played no part in the choice
        answer = bar.scored
        while steps:
            if scored := bar.cleared(steps[-1], fresh):
                return _averaged(scored)
            del steps[len(steps) // 2 :]  # an earlier step passed by luck
    return _averaged(answer)


class _BudgetSpent(Exception):
    """No evaluation is left, but for the reserve."""


class _Trials:
    """Scores clones of one individual with other trees in them, within a budget."""

    def __init__(self, individual: Individual, toolbox: base.Toolbox, budget: int) -> None:
        self.individual = individual
        self.toolbox = toolbox
        self.left = budget
        self.reserve = 0

    def unscored(self, genome: Genome) -> Individual:
        clone = self.toolbox.clone(self.individual)
        set_genome(clone, genome)
        del clone.fitness.values
        return clone

    def run(self, genome: Genome, seed: int | None = None) -> Individual:
        if self.left <= self.reserve:
            raise _BudgetSpent
        self.left -= 1
        toolbox, clone = self.toolbox, self.unscored(genome)
        if seed is not None:
            toolbox = copy(toolbox)
            toolbox.evaluate = partial(_seeded, toolbox.evaluate, seed)
        score([clone], toolbox)
        plain_numbers([clone])
        return clone


def _seeded(evaluate: Callable[[Individual], Any], seed: int, individual: Individual) -> Any:
    with random_state_kept():
        seed_generators(seed)
        return evaluate(individual)


def _noise(trials: _Trials, genome: Genome, scored: list[Individual]) -> _Noise:
    if _agree(scored):
        return "none"
    seed = random.getrandbits(32)
    return "seeded" if _agree([trials.run(genome, seed) for _ in scored]) else "other"


def _table(scored: Sequence[Individual]) -> Any:
    """Return a row of weighted values for each individual; a violated constraint gives NaN."""
    unscored = [np.nan] * len(scored[0].fitness.weights)
    return np.array([each.fitness.wvalues or unscored for each in scored], dtype=float)


def _agree(scored: Sequence[Individual]) -> bool:
    table = _table(scored)
    return np.array_equal(table[1:], table[:-1], equal_nan=True)


def _averaged(scored: Sequence[Individual]) -> Individual:
    last = scored[-1]
    if not _agree(scored):
        last.fitness.values = tuple((_table(scored).mean(axis=0) / last.fitness.weights).tolist())
    return last


class _Bar:
    """The original's scores, which a candidate must match."""

    def __init__(self, trials: _Trials, original: Genome, noise: _Noise, count: int) -> None:
        self.trials = trials
        self.is_paired = noise != "other"
        self.seeds = [random.getrandbits(32) if noise == "seeded" else None for _ in range(count)]
        self.scored = [trials.run(original, seed) for seed in self.seeds]

    def cleared(self, genome: Genome, count: int) -> list[Individual]:
        """Return `count` scorings of a candidate that is no worse, and none of any other."""
        scored = []
        for seed, original in zip(self.seeds[:count], self.scored, strict=False):
            try:
                scored.append(self.trials.run(genome, seed))
            except _BudgetSpent:
                raise
            except Exception:  # a script may never have met so small a tree
                return []
            if self.is_paired:
                if _is_worse(scored[-1].fitness, original.fitness):
                    return []
            elif len(scored) in (1, 3, 8, 24, count):
                level = 0.1 if len(scored) == count else 0.01  # the early looks only save scores
                if self._falls_short(scored, level):
                    return []
        return scored

    def _falls_short(self, scored: list[Individual], level: float) -> bool:
        """Test each value's mean, one-sided, at a level that is shared among the noisy values."""
        old, new = _finite(self.scored), _finite(scored)
        origin = old.max(axis=0)  # a value without noise then compares exactly
        old, new = old - origin, new - origin
        error = np.ma.filled(old.std(axis=0, ddof=1), 0) * np.sqrt(1 / len(old) + 1 / len(new))
        margin = error * NormalDist().inv_cdf(1 - level / (int(np.count_nonzero(error)) or 1))
        return bool(np.ma.filled(new.mean(axis=0) < old.mean(axis=0) - margin, False).any())


def _finite(scored: Sequence[Individual]) -> Any:
    """Return the finite values, and as one more value how many of them there are."""
    table = _table(scored)
    return np.ma.masked_invalid(np.column_stack([table, np.isfinite(table).sum(axis=1)]))


def _is_worse(new: base.Fitness, old: base.Fitness) -> bool:
    """NaN is the worst value. A fitness class with an order of its own has its say too."""
    if not new.valid:  # as DEAP's ConstrainedFitness marks a violation
        return bool(old.valid)
    pairs = zip(new.wvalues, old.wvalues, strict=False)
    if any(not value >= before for value, before in pairs if before == before):
        return True
    return all(value == value for value in old.wvalues) and bool(new < old)


def _limits(trials: _Trials, original: Genome) -> Callable[[Genome], bool]:
    """Return a test of the limits on `mate`, which at weight 0 changes no tree that they allow."""

    def allowed(genome: Genome) -> bool:
        child = trials.unscored(genome)
        with random_state_kept():
            returned = trials.toolbox.mate(child, trials.unscored(genome), weight=0.0)
        return returned[0] is child and holds(child, genome)

    with suppress(AttributeError, TypeError):  # there is no mate, or it takes no weight
        if allowed(original):
            return allowed
    return lambda _: True


def _shrink(genome: Genome, accepts: Callable[[Genome], bool]) -> Iterator[Genome]:
    """Yield ever smaller versions. A dearer kind of edit waits until the cheaper ones are spent."""
    letters: dict[str, str] = {}  # a letter for each node makes a tree quick to splice and compare
    tried = set()

    def spell(tree: Layout) -> str:
        labels = map(node_label, tree.nodes)
        return "".join([letters.setdefault(label, chr(len(letters))) for label in labels])

    def sweep(place: int, sources: _Sources) -> Iterator[Genome]:
        nonlocal genome
        index, tree = 0, None
        while index < len(genome[place].nodes):
            if tree is None:
                tree, texts = genome[place], [spell(each) for each in genome]
                text, ends, slots = texts[place], subtree_ends(tree.nodes), slot_types(tree.nodes)
            found = sources(ends, index) if ends[index] > index + 1 else ()
            for source in sorted(found, key=lambda start: ends[start] - start):
                texts[place] = text[:index] + text[source : ends[source]] + text[ends[index] :]
                if tuple(texts) in tried or not issubclass(tree.nodes[source].ret, slots[index]):
                    continue
                tried.add(tuple(texts))
                candidate = list(genome)
                candidate[place] = tree.graft(tree, [(index, source)])
                if accepts(candidate):
                    genome, tree = candidate, None
                    yield genome
                    break
            else:
                index += 1

    kind = 0
    while kind < len(_SOURCES):
        before = genome
        for place in range(len(genome)):
            yield from sweep(place, _SOURCES[kind])
        kind = kind + 1 if genome is before or not kind else 0


def _descendants(ends: list[int], index: int) -> Iterable[int]:
    return range(index + 1, ends[index])


def _leaves(ends: list[int], _index: int) -> Iterable[int]:
    return [index for index, end in enumerate(ends) if end == index + 1]


_Sources: TypeAlias = Callable[[list[int], int], Iterable[int]]
_SOURCES: list[_Sources] = [children, _descendants, _leaves]
