"""Link functions: outer functions of a formula, which a search can undo on the target instead.

Under a root or a fraction bar, the terms of a sum are hard to find one at a time. In the square or
the reciprocal of the target they are linear.
"""

import math
from typing import NamedTuple

import numpy as np

from deap_gpso.regression.search.language import Language
from deap_gpso.regression.search.terms import GROUP, Sum, call
from deap_gpso.regression.types import Floats

# The slopes of a root and of an arcsine are unbounded at their ends, and are softened by these.
_SOFTEST_ROOT, _SOFTEST_ANGLE = 0.1, 0.05
_LEAST_SIZE = 1e-30  # of the median; the powers of a smaller target may overflow
_NOISY_SHARE = 0.1  # of the rows at each end, whose sign may be that of the noise
_LONG_TAIL = 12.0  # medians
_LEAST_ANGLE, _RIGHT_ANGLE = 0.3, 1.65  # with room for noise; below the former, asin is a line


class Link(NamedTuple):
    """The target is `sign * name(inner) ** exponent`, and the search is for `inner`."""

    name: str
    exponent: float
    sign: float

    def wrap(self, inner: Sum) -> Sum:
        """Return the formula for the target itself."""
        return ((call(self.name, inner, exponent=self.exponent), self.sign),)

    def undo(self, target: Floats) -> tuple[Floats, Floats]:
        """Return what `inner` should be on each row, and the slope of the target by it."""
        if self.name == "asin":
            return np.sin(target), 1 / np.hypot(np.cos(target), _SOFTEST_ANGLE)
        if self.name == "acos":
            return np.cos(target), 1 / np.hypot(np.sin(target), _SOFTEST_ANGLE)
        sizes = np.abs(target)
        if self.name == "exp":
            return np.log(np.where(sizes > 0, sizes, 1)), sizes
        typical = float(np.median(sizes))
        inner = np.maximum(sizes, _LEAST_SIZE * typical) ** (1 / self.exponent)
        if self.exponent % 2 == 1:
            inner = np.copysign(inner, target)
        if self.exponent > 0:
            sizes = np.hypot(sizes, _SOFTEST_ROOT * typical)
        return inner, abs(self.exponent) * sizes ** (1 - 1 / self.exponent)


def links_for(target: Floats, language: Language) -> list[Link]:
    """Return the links that the language has and that can give this target, up to its noise."""
    low, middle, high = np.quantile(target, [_NOISY_SHARE, 0.5, 1 - _NOISY_SHARE]).tolist()
    sign, has_one_sign = math.copysign(1, middle), low > 0 or high < 0
    functions = {entry.name for entry in language.calls}
    angle = float(np.abs(target).max())
    usual, large = np.quantile(np.abs(target), [0.5, 1 - _NOISY_SHARE]).tolist()
    offers = {
        Link(GROUP, -1.0, 1.0): -1 in language.exponents and middle != 0,
        Link(GROUP, 0.5, sign): 0.5 in language.exponents and has_one_sign,
        Link(GROUP, -0.5, sign): -0.5 in language.exponents and has_one_sign,
        # A logarithm tames a long tail only if the target has one sign.
        Link(GROUP, 3.0, 1.0): 3 in language.exponents
        and not has_one_sign
        and large > _LONG_TAIL * usual > 0,
        Link("exp", 1.0, sign): "exp" in functions and has_one_sign,
        Link("asin", 1.0, 1.0): "asin" in functions and _LEAST_ANGLE < angle < _RIGHT_ANGLE,
        Link("acos", 1.0, 1.0): "acos" in functions
        and low > 0
        and _LEAST_ANGLE < angle < 2 * _RIGHT_ANGLE,
    }
    return [link for link, applies in offers.items() if applies]
