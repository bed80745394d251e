"""A sum in normal form as the nodes that the user sees, in few nodes of the allowed operators."""

import math
from collections.abc import Collection, Mapping

from deap_gpso.regression.search.terms import GROUP, ONE, Base, Factors, Sum, call, scaled
from deap_gpso.regression.types import Nodes


class Writer:
    """Writes sums with the named operators, and each column as `columns` gives it.

    It raises `ValueError` for a sum that needs other operators.
    """

    def __init__(self, allowed: Collection[str], columns: Mapping[str, Nodes]) -> None:
        self._allowed, self._columns = allowed, columns

    def write(self, terms: Sum) -> Nodes:
        """Return the nodes of a simplified sum."""
        if not terms:
            return [0.0]
        # A positive term leads if there is one. A constant goes last, unless it alone can lead.
        ordered = sorted(terms, key=lambda term: (not term[0], list(map(_place, term[0]))))
        ordered.insert(0, ordered.pop(max(range(len(terms)), key=lambda i: ordered[i][1] > 0)))
        nodes = self._term(*ordered[0])
        for factors, coefficient in ordered[1:]:
            if coefficient < 0 and "sub" in self._allowed:
                nodes = ["sub", *nodes, *self._term(factors, -coefficient)]
            else:
                nodes = ["add", *nodes, *self._term(factors, coefficient)]
        return nodes

    def can_raise(self, exponent: float) -> bool:
        """Tell whether a column can be raised to this power."""
        try:
            return bool(self._term(((("x0", ()), exponent),), 1.0))
        except ValueError:
            return False

    def _term(self, factors: Factors, coefficient: float) -> Nodes:
        by_size: dict[float, list[tuple[Nodes, bool]]] = {}
        if coefficient != 1:
            factors = _as_saturation(factors)
        for base, exponent in sorted(factors, key=_place):
            size = abs(exponent) if "div" in self._allowed else exponent
            by_size.setdefault(size, []).append((self._base(base), size == exponent))
        parts: list[tuple[Nodes, bool]] = [([coefficient], True)] if coefficient != 1 else []
        for size, bases in by_size.items():
            if size == 1:
                parts += bases
            elif any(above for _, above in bases):  # one power serves them all
                parts.append((self._power(_quotient(bases), size), True))
            else:
                parts.append((self._power(_product([nodes for nodes, _ in bases]), size), False))
        return _quotient(parts)

    def _base(self, base: Base) -> Nodes:
        name, arguments = base
        if name == GROUP:
            return self.write(arguments[0])
        if not arguments:
            return self._columns[name]
        if name in ("sin", "cos") and name not in self._allowed:
            phase = scaled(ONE, math.pi / 2 if name == "cos" else -math.pi / 2)
            name, arguments = "sin" if name == "cos" else "cos", (arguments[0] + phase,)
        if name == "exp" and "pow" in self._allowed and len(arguments[0]) == 1:
            ((factors, size),) = arguments[0]
            for factor in factors:
                if (factor[0][0], factor[1]) == ("log", 1):  # exp(b·log(a)) is a to the b
                    rest = tuple([other for other in factors if other is not factor])
                    return ["pow", *self.write(factor[0][1][0]), *self._term(rest, size)]
        if name not in self._allowed:
            raise ValueError(f"{name} is not allowed.")
        return [name, *[node for argument in arguments for node in self.write(argument)]]

    def _power(self, nodes: Nodes, exponent: float) -> Nodes:
        allowed = self._allowed
        if exponent == 1:
            return nodes
        if exponent in (2, 0.5) and (name := "square" if exponent == 2 else "sqrt") in allowed:
            return [name, *nodes]
        if "pow" in allowed:
            return ["pow", *nodes, exponent]
        if exponent % 2 == 0 < exponent <= 8 and "square" in allowed:
            return ["square", *self._power(nodes, exponent / 2)]
        if exponent % 0.5 == 0 and 1 < exponent <= 8:
            return ["mul", *nodes, *self._power(nodes, exponent - 1)]
        raise ValueError(f"The exponent {exponent} needs pow.")


def _as_saturation(factors: Factors) -> Factors:
    """Write 1/(1 + k/x) as x/(x + k), which has as many nodes, and a value where x is 0."""
    match factors:
        case ((("~", ((((), 1.0), ((((name, ()), -1.0),), size)),)), -1.0),):
            return call(name) + call(GROUP, (((), size), (call(name), 1.0)), exponent=-1.0)
    return factors


def _place(factor: tuple[Base, float]) -> tuple[int, int, float]:
    """Order columns as in the table, then functions, then brackets."""
    (name, arguments), exponent = factor
    return (1 + (name == GROUP), 0, -exponent) if arguments else (0, int(name[1:]), -exponent)


def _product(parts: list[Nodes]) -> Nodes:
    multiplications: Nodes = ["mul"] * (len(parts) - 1)
    return multiplications + [node for part in parts for node in part] if parts else [1.0]


def _quotient(parts: list[tuple[Nodes, bool]]) -> Nodes:
    numerator = _product([nodes for nodes, above in parts if above])
    below = [nodes for nodes, above in parts if not above]
    return ["div", *numerator, *_product(below)] if below else numerator
