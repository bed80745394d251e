"""A rule outside the simulator: as an equation, as a function, and as a stand-alone source file."""

import inspect
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import gp
from numpy.typing import ArrayLike

from deap_gpso.vectorfield import vector_math
from deap_gpso.vectorfield.arrays import Array
from deap_gpso.vectorfield.language import DRIFT, FUNCTIONS, INPUTS, NOISE, fold

SUM, PRODUCT, ATOM = range(3)
INFIX = {"add": ("+", SUM), "sub": ("-", SUM), "mul": ("*", PRODUCT)}

SOURCE = '''"""A velocity rule for a particle swarm in the plane. It needs only numpy."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

MAX_SPEED = {max_speed}


{helpers}

def velocity(x, v, pbest, gbest, draws=None, *, drift=None):
    """The new velocities of a whole swarm, at most MAX_SPEED long.

    Lengths are in the units of the field that the rule was evolved for, and so is the origin of
    x. A velocity is a length a step.

    x, v and pbest hold each particle's position, last velocity and best position, in arrays of
    shape (particles, 2). gbest is the swarm's best position. draws is a numpy Generator, or
    uniform numbers of shape ({draw_count}, particles, 2); by default they are drawn afresh.
    drift is how far each particle's last move ended from where v alone would have taken it:
    x - previous_x - v, and zeros at the start. This rule {reads} it.
    """
    x, v, pbest, gbest, centre, spread = rule_inputs(x, v, pbest, gbest)
    R = uniform_draws(draws, x.shape)
    with np.errstate(all="ignore"):
{body}
        return limited({result}, x, MAX_SPEED)
'''


def equation(rule: gp.PrimitiveTree, *, digits: int = 3) -> str:
    """Write a rule in infix notation, with constants rounded to `digits` significant digits.

    Examples:
        >>> from deap_gpso.vectorfield.language import standard_rule
        >>> equation(standard_rule(c1=1.5, c2=2))
        "v' = 0.6 * v + 1.5 * R * (pbest - x) + 2 * R * (gbest - x)"
    """

    def leaf(symbol: str | float) -> tuple[str, int]:
        return symbol if isinstance(symbol, str) else f"{symbol:.{digits}g}", ATOM

    def apply(name: str, arguments: list[tuple[str, int]]) -> tuple[str, int]:
        if name not in INFIX:
            return f"{name}({', '.join(text for text, _ in arguments)})", ATOM
        sign, binding = INFIX[name]
        (left, left_binding), (right, right_binding) = arguments
        if left_binding < binding:
            left = f"({left})"
        if right_binding < binding + (name == "sub") or right.startswith("-"):
            right = f"({right})"
        return f"{left} {sign} {right}", binding

    return f"v' = {fold(rule, leaf, apply)[0]}"


@dataclass(frozen=True)
class RuleFunction:
    """A rule of any height that is called like the `velocity` function of its source file."""

    rule: gp.PrimitiveTree
    max_speed: float

    def __call__(
        self,
        x: ArrayLike,
        v: ArrayLike,
        pbest: ArrayLike,
        gbest: ArrayLike,
        draws: np.random.Generator | Iterable[Array] | None = None,
        *,
        drift: ArrayLike | None = None,
    ) -> Array:
        inputs = dict(zip(INPUTS, vector_math.rule_inputs(x, v, pbest, gbest), strict=True))
        noise = vector_math.uniform_draws(draws, inputs["x"].shape)

        def leaf(symbol: str | float) -> Any:
            if symbol == NOISE:
                return next(noise)
            if symbol == DRIFT:
                return vector_math.last_drift(drift)
            return inputs[symbol] if isinstance(symbol, str) else symbol

        with np.errstate(all="ignore"):
            result = fold(self.rule, leaf, lambda name, values: FUNCTIONS[name][0](*values))
            return np.asarray(vector_math.limited(result, inputs["x"], self.max_speed))


def rule_source(rule: gp.PrimitiveTree, max_speed: float) -> str:
    """The text of a Python module with the rule as `velocity`, one operation to a line."""
    lines: list[str] = []
    used = {"rule_inputs", "uniform_draws", "limited", "dot"}
    draws = itertools.count()

    def assign(expression: str) -> str:
        lines.append(f"        t{len(lines)} = {expression}")
        return f"t{len(lines) - 1}"

    def leaf(symbol: str | float) -> str:
        if symbol == NOISE:
            next(draws)
            return assign("next(R)")
        if symbol == DRIFT:
            used.add("last_drift")
            return assign("last_drift(drift)")
        return str(symbol)

    def apply(name: str, arguments: list[str]) -> str:
        if name in INFIX:
            return assign(f" {INFIX[name][0]} ".join(arguments))
        used.update((name, "per_lengths", "cross") if name.endswith("_angle") else (name,))
        return assign(f"{name}({', '.join(arguments)})")

    result = fold(rule, leaf, apply)
    helpers = (inspect.getsource(item) for name, item in vars(vector_math).items() if name in used)
    return SOURCE.format(
        max_speed=max_speed if math.isfinite(max_speed) else "np.inf",
        helpers="\n\n".join(helpers),
        reads="needs" if "last_drift" in used else "ignores",
        draw_count=next(draws),
        body="\n".join(lines),
        result=result,
    )
