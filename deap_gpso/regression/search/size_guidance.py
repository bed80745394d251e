"""A guidance that keeps short formulas alive beside the accurate ones."""

from deap_gpso.swarm.guidance.base import Guidance, Point, by_rank, distinct

_ALONE, _FOLLOWING = 0.25, 0.6  # the chances of a particle's own best as both guides, and a leader
_SIZES_IN_A_CELL = 2


class SizeGuidance(Guidance):
    """Draws leaders from a grid of the best trees of each size and set of functions.

    Attributes:
        cells: The best point of each cell.
        memories: Each particle's best point.
    """

    restarts = False

    def start(self, points: list[Point]) -> list[Point]:
        self.cells: dict[tuple[int | str, ...], Point] = {}
        self.memories = points[: len(self.neighbourhoods)]
        for particle, point in enumerate(self.memories):
            self.observe(particle, point)
        return list(self.memories)

    def guides(self) -> list[tuple[Point, Point]]:
        ranked = self.order(self.cells.values())
        front = ranked[:1]
        for point in ranked:
            if len(point.individual) < len(front[-1].individual):
                front.append(point)
        guides = []
        for memory in self.memories:
            pool = self.rng.choice((front, front, ranked[:3], ranked[:16]))
            leader, draw = self.rng.choice(pool), self.rng.random()
            follows = _ALONE <= draw < _ALONE + _FOLLOWING
            guides.append((memory if draw < _ALONE else leader, leader if follows else memory))
        return guides

    def observe(self, particle: int, point: Point) -> None:
        tree = point.individual
        kinds = {node.name for node in tree if node.arity} - {"add", "sub", "mul", "div", "square"}
        cell = len(tree) // _SIZES_IN_A_CELL, *sorted(kinds)
        self.cells[cell] = max(self.cells.get(cell, point), point, key=by_rank)
        self.memories[particle] = max(self.memories[particle], point, key=by_rank)

    def bests(self) -> list[Point]:
        return distinct([*self.cells.values(), *self.memories])
