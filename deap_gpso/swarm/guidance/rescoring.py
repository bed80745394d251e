"""Rescoring: a best is scored again, so that one lucky score does not guide for ever."""

import math

from deap_gpso.swarm.guidance.base import Guidance, Point, by_rank
from deap_gpso.swarm.guidance.restarts import Restarts

CHECK_AFTER = 10  # moves without a gain after which the leader's score is checked


class Rescoring:
    """Wraps a guidance, names the bests to score again, and revises them."""

    def __init__(self, inner: Restarts, enabled: bool) -> None:
        self.inner, self._enabled, self.noisy = inner, enabled, False
        self._guidance: Guidance = inner.inner

    def to_rescore(self, guides: list[tuple[Point, Point]]) -> dict[int, Point]:
        """Return the particles that score their best again in this move, in place of moving."""
        inner, draw = self.inner, self._guidance.rng.random
        if self.noisy:  # each local leader, less often the more scores it has
            return {
                particle: best
                for particle, (leader, best) in enumerate(guides)
                if leader is best and draw() * (1 + best.rescores) < 1
            }
        if self._enabled and inner.age - inner.last_gain == CHECK_AFTER + 1:
            return {0: max(inner.bests(), key=by_rank)}
        return {}

    def reobserve(self, best: Point, again: Point) -> None:
        """Average a tree's fresh scores. Its first is left out, since luck may have chosen it."""
        fitness, count = again.individual.fitness, best.rescores
        pairs = list(zip(best.individual.fitness.wvalues, fitness.wvalues, strict=True))
        self.noisy |= bool(best.rank) and not all(math.isclose(*pair) for pair in pairs)
        if self.noisy:
            if count:
                fitness.wvalues = tuple((old * count + new) / (count + 1) for old, new in pairs)
            mean = again._replace(rank=self._guidance.rank(again.individual), rescores=count + 1)
            self.inner.revise(lambda point: mean if point is best else point)
