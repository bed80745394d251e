"""What `mutBackprop` puts in place of, or beside, a node that gives numbers.

Near its present values, the tree's output is linear in a node's output and in the constants. So
the choice of a donor is a problem of least squares, which matrix products solve for all donors.
"""

import math
import random
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from deap_gpso.deap_internals import make_ephemeral
from deap_gpso.supervised.columns import Floats, as_floats
from deap_gpso.supervised.donors import Donors
from deap_gpso.supervised.grammar import Wrap
from deap_gpso.supervised.trace import Trace, draw_price
from deap_gpso.trees.geometry import Node

PRICES = 0.003, 0.05  # the range of the share of the loss that a new node must remove
CONSTANTS = 12  # that are fitted at a time
DAMPING = 1e-6  # keeps still those that do the same as others
TUNING_SHARE = 0.1  # of the calls, which only fit constants
REPLACING_SHARE = 0.35  # of the openings, in which the donor replaces the node
OFFSET_SHARE = 0.6  # of the openings, in which a constant is added to the donor
_STEP = 2**-20
_RESOLUTION = 5e-6  # of a share of a sum of squares, in single precision


class Opening(NamedTuple):
    """A free slot at a node. A donor is the better, the nearer `lever * donor` is to `wanted`.

    Attributes:
        wrap: The new function above the node, or None if the donor replaces the node.
        constants: The places of the constants that are fitted along with the donor.
        adder: The primitive by which a constant is added to the donor, if one is.
    """

    index_: int
    wrap: Wrap | None
    slot: type
    wanted: Floats
    lever: Floats
    constants: tuple[int, ...]
    adder: Node | None


class Edit(NamedTuple):
    """The best donor for an opening: its expected sum of squares times its price, and its nodes."""

    score: float
    opening: Opening
    donor: list[Node]  # empty for a constant alone
    multiplier: Node | None


class NumberEdits:
    """The edits of one tree, in one call of `mutBackprop`."""

    def __init__(self, trace: Trace) -> None:
        self.trace, self.sample, self.grammar = trace, trace.sample, trace.sample.grammar
        residuals, self.weights = self.sample.least_squares(trace.floats(0)[self.sample.real])
        self.residuals = residuals * self.weights
        self.price = draw_price(*PRICES)
        free = [place for place, node in enumerate(trace.nodes) if type(node) in self.grammar.free]
        chosen = free if len(free) <= CONSTANTS else random.sample(free, CONSTANTS)
        slopes = {place: self._weighted(trace.slope(place)) for place in chosen}
        self.slopes = {place: it for place, it in slopes.items() if 0 < it @ it < math.inf}
        self._bases: dict[tuple[int, ...], Floats] = {}

    def child(self, places: list[int]) -> list[Node] | None:
        """Return the tree with the best edit at one of `places`, or only with new constants."""
        if self.slopes and random.random() < TUNING_SHARE:
            return self._fitted(tuple(self.slopes), [], self.residuals)[0]
        donors = cache(lambda slot: self.trace.donors(slot, is_binary=False, below=places))
        openings = filter(None, map(self._opening, places))
        edits = [self._best_edit(it, donors(it.slot)) for it in openings if donors(it.slot).trees]
        best, residuals = min(edits, key=_score, default=None), self.residuals[: self.sample.ranked]
        if best and best.score < residuals @ residuals + self.sample.rounding:
            return self._applied(best)
        return None

    def _weighted(self, values: Any) -> Floats:
        if type(values) is float:
            values = np.full(self.sample.rows, values)
        weighted: Floats = values[self.sample.real] * self.weights
        return weighted

    def _opening(self, index: int) -> Opening | None:
        trace, grammar = self.trace, self.grammar
        slot, value, slope = trace.slot(index), trace.floats(index), trace.slope(index)
        wraps = grammar.wraps(slot, trace.nodes[index].ret)
        wrap = random.choice(wraps) if wraps and random.random() > REPLACING_SHARE else None
        if wrap:  # a straight line through its outputs for a donor near 1
            calls = [wrap.ordered(trace.outputs[index], it) for it in (1.0, 1.0 + _STEP)]
            low, high = (grammar.call(wrap.node, it, self.sample.rows) for it in calls)
            gain = (high - low) / _STEP
            slot, value, lever = wrap.slot, value - (low - gain), self._weighted(slope * gain)
        else:
            lever = self._weighted(slope)
        wanted = self.residuals + self._weighted(slope * value)
        if not (0 < lever @ lever < math.inf and wanted @ wanted < math.inf):
            return None
        is_added = wrap and wrap.node.name in grammar.adders
        inside = range(0) if is_added else range(index, trace.ends[index])
        constants = tuple(place for place in self.slopes if place not in inside)
        adder = grammar.arithmetic(slot).adder if random.random() < OFFSET_SHARE else None
        return Opening(index, wrap, slot, wanted, lever, constants, adder)

    def _best_edit(self, opening: Opening, donors: Donors) -> Edit:
        """Rank the donors on the first rows, as if the constants were fitted again for each."""
        rows, price = self.sample.ranked, self.price
        ephemeral, _, multiplier = self.grammar.arithmetic(opening.slot)
        wanted, lever = opening.wanted[:rows], opening.lever[:rows]
        reach = math.sqrt(lever @ lever) + 1e-300
        basis, lever = self._basis(opening.constants), lever / reach
        wanted = wanted - (basis @ wanted) @ basis
        growth = 1 if opening.wrap else -self.trace.size(opening.index_)

        def edit(squares: Any, added: int, *parts: Any) -> Edit:
            score = (squares + self.sample.rounding) * np.exp(price * (growth + added))
            return Edit(score, opening, *parts)

        edits = []
        if ephemeral:
            offset = lever - (basis @ lever) @ basis
            offset /= math.sqrt(offset @ offset + 1e-9)
            left = wanted - (offset @ wanted) * offset
            edits.append(edit(left @ left, 1, [], None))
            if opening.adder:
                basis, wanted, growth = np.vstack([basis, offset]), left, growth + 2

        total = wanted @ wanted + 1e-300
        products = donors.times(np.vstack([wanted / math.sqrt(total), basis]) * lever)
        along, explained = products[0], np.einsum("ij,ij->j", products[1:], products[1:])
        across = donors.squares_times(lever * lever * (1 + _RESOLUTION)) - explained
        factors = donors.scales * np.float32(reach / math.sqrt(total))
        options = [(1 + factors * (factors * across - 2 * along), 0, None)]
        if multiplier:
            options.append((1 - along * along / across, 2, multiplier))
        prices = np.exp(price * donors.sizes)
        for shares, added, factor in options:  # the shares of `total` that each donor leaves
            shares = np.fmin(np.abs(shares) + _RESOLUTION, np.inf)  # NaN becomes infinite
            best = (shares * prices).argmin()
            share, donor = float(shares[best]), donors.trees[best]
            squares = share * total if share > 4 * _RESOLUTION else 0
            edits.append(edit(squares, len(donor) + added, donor, factor))
        return min(edits, key=_score)

    def _basis(self, constants: tuple[int, ...]) -> Floats:
        """Return orthonormal rows that span what those constants can do on the ranking rows."""
        if constants not in self._bases:
            rows = self.sample.ranked
            slopes = np.array([self.slopes[place][:rows] for place in constants]).reshape(-1, rows)
            if constants:
                slopes /= np.sqrt(np.einsum("ij,ij->i", slopes, slopes))[:, None] + 1e-300
                gram = slopes @ slopes.T + 1e-9 * np.eye(len(slopes))
                slopes = np.linalg.inv(np.linalg.cholesky(gram)) @ slopes
            self._bases[constants] = slopes
        return self._bases[constants]

    def _applied(self, edit: Edit) -> list[Node] | None:
        """Return the tree with an edit, and with its constants fitted on all rows of the sample."""
        trace, (_, opening, donor, multiplier) = self.trace, edit
        index, wrap, slot, wanted, lever, constants, adder = opening
        new = [lever] if adder or not donor else []
        if donor and (multiplier or constants or adder):
            effect = lever * as_floats(trace.run(donor), self.sample.rows)[self.sample.real]
            if multiplier:
                new.append(effect)
            else:
                wanted = wanted - effect
        nodes, values = self._fitted(constants, new, wanted)
        if nodes is None:
            return None
        leaves = [make_ephemeral(self.grammar.arithmetic(slot).ephemeral, it) for it in values]
        branch = [multiplier, leaves[-1], *donor] if multiplier else donor or leaves
        if donor and adder:
            branch = [adder, leaves[0], *branch]
        if wrap:
            first, second = wrap.ordered(nodes[index : trace.ends[index]], branch)
            branch = [wrap.node, *first, *second]
        child = trace.spliced(index, branch, nodes)
        return child if len(child) > 1 else None  # many scripts cannot score a lone terminal

    def _fitted(
        self, constants: tuple[int, ...], new: list[Floats], wanted: Floats
    ) -> tuple[list[Node] | None, list[float]]:
        """Take a Gauss-Newton step. Return the tree with moved constants, and the `new` ones."""
        nodes = self.trace.nodes.copy()
        if not constants and not new:
            return nodes, []
        slopes = np.array([*map(self.slopes.get, constants), *new])
        gram = slopes @ slopes.T
        gram.flat[:: len(gram) + 1] *= [1 + DAMPING] * len(constants) + [1 + 1e-12] * len(new)
        try:
            steps = np.linalg.solve(gram, slopes @ wanted).tolist()
        except np.linalg.LinAlgError:
            return None, []
        for place, step in zip(constants, steps, strict=False):
            nodes[place] = make_ephemeral(type(nodes[place]), nodes[place].value + step)
        return nodes if math.isfinite(sum(steps)) else None, steps[len(constants) :]


def _score(edit: Edit) -> float:
    return edit.score if edit.score == edit.score else math.inf
