"""What the formulas of one fit may be made of, what each part costs, and their forms."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from deap_gpso.regression.expression.nodes import nodes_to_tree
from deap_gpso.regression.expression.round_numbers import (
    COEFFICIENT_PRICES,
    EXPONENT_PRICES,
    FREE_COEFFICIENT,
    FREE_EXPONENT,
)
from deap_gpso.regression.operators import OPERATORS, Operator, arithmetic_pset
from deap_gpso.regression.search.terms import GROUP, Algebra, Sum, Term, read_tree, scaled
from deap_gpso.regression.search.units import Unit, factor_for
from deap_gpso.regression.search.writing import Writer
from deap_gpso.regression.types import Floats, Nodes

# These are written with coefficients and exponents, and are no calls in the normal form.
_ARITHMETIC = ("add", "sub", "mul", "div", "square", "sqrt", "pow")
_TERM_COST, _BRACKET_COST = 1.0, 3.0


class Language:
    """Translates between the search's sums, in its units, and the user's nodes, in the table's.

    Args:
        functions: The operators that the search may bring in.
        also: The names of further built-in ones, which it may keep where a start has them.
        columns: The table's.
        target: The table's.
        max_size: The most nodes in a formula.
    """

    def __init__(
        self,
        functions: Sequence[Operator],
        also: Iterable[str],
        columns: Floats,
        target: Floats,
        max_size: int,
    ) -> None:
        self.max_size = max_size
        self.operators: dict[str, Operator] = OPERATORS | {entry.name: entry for entry in functions}
        self.calls = [entry for entry in functions if entry.name not in _ARITHMETIC]
        self.pset = arithmetic_pset("formula", self.operators.values(), len(columns))
        self.units = {f"x{index}": Unit.of(column) for index, column in enumerate(columns)}
        self.target_factor = factor_for(float(np.abs(target).max()))
        lows, highs = self.convert(np.c_[columns.min(axis=1), columns.max(axis=1)]).T
        self.varying = [name for name, flag in zip(self.units, lows < highs, strict=True) if flag]
        self.positive = [name for name in self.varying if lows[int(name[1:])] > 0]
        self.simplify = Algebra(self.operators, set(self.positive)).simplify
        allowed = {entry.name for entry in functions} | set(also)
        leaves = {name: unit.nodes(name) for name, unit in self.units.items()}
        self._writer = Writer(allowed, leaves)
        self.has_pow = "pow" in allowed
        self.exponents = {
            power: price
            for power, price in EXPONENT_PRICES.items()
            if self._writer.can_raise(power)
        }
        # The best of n useless columns lowers rows × log(error) by about 2 log(n).
        self._costs = dict.fromkeys(self.units, 1 + 1.5 * math.log(len(self.varying) or 1))
        self._costs |= {name: entry.cost for name, entry in self.operators.items()}
        self._costs[GROUP] = _BRACKET_COST
        # Few rows cannot tell a curve from chance, and the sum of many weak effects predicts best.
        self._linear_share = min(max((math.log(len(target)) - 2.3) / 4.5, 0.5), 1.0)

    def convert(self, columns: Floats) -> Floats:
        """Return columns in the search's units."""
        offsets, factors = np.array(list(self.units.values())).T[:, :, np.newaxis]
        converted: Floats = (columns - offsets) * factors
        return converted

    def read(self, nodes: Sequence[str | float]) -> Sum:
        """Return the user's nodes as a simplified sum."""
        terms = read_tree(nodes_to_tree(nodes, self.pset), lambda x: self.units[x].original(x))
        return self.simplify(scaled(terms, self.target_factor))

    def write(self, terms: Sum) -> Nodes:
        """Return a simplified sum as the user's nodes; `ValueError` if it needs other operators."""
        return self._writer.write(scaled(terms, 1 / self.target_factor))

    def cost(self, terms: Sum) -> float:
        """Return what a sum must gain to be worth its parts, in rows × log(error)."""
        return sum(map(self.term_cost, terms))

    def term_cost(self, term: Term) -> float:
        """Return the cost of one outermost term."""
        is_linear = [(base[1], power) for base, power in term[0]] == [((), 1)]
        return self._full_cost(term) * (self._linear_share if is_linear else 1)

    def _full_cost(self, term: Term) -> float:
        cost = _TERM_COST + COEFFICIENT_PRICES.get(abs(term[1]), FREE_COEFFICIENT)
        for (name, arguments), exponent in term[0]:
            cost += self._costs[name] + EXPONENT_PRICES.get(exponent, FREE_EXPONENT)
            for argument in arguments:
                cost += sum(map(self._full_cost, argument))
        return cost
