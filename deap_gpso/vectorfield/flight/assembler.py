"""Turns a rule into instructions for the kernel.

Each distinct value is computed once. One that all particles of a swarm share, such as
`logistic(gbest)`, is computed once for each swarm.
"""

from typing import NamedTuple

import numpy as np
from deap import gp

from deap_gpso.vectorfield.flight import kernel
from deap_gpso.vectorfield.language import DRIFT, NOISE, fold

# The values that are a vector's x and y. A scalar has one for both, and so half the work.
# A particle's values count from 0 up, and its swarm's from -1 down.
Vector = tuple[int, int]
Instruction = tuple[int, ...]  # an operation and its operands

PARTICLE_INPUTS = {
    "x": (kernel.X, kernel.Y),
    "v": (kernel.VX, kernel.VY),
    "pbest": (kernel.PBEST_X, kernel.PBEST_Y),
    DRIFT: (kernel.DRIFT_X, kernel.DRIFT_Y),
}
SWARM_INPUTS = {
    "gbest": (kernel.GBEST_X, kernel.GBEST_Y),
    "centre": (kernel.CENTRE_X, kernel.CENTRE_Y),
    "spread": (kernel.SPREAD, kernel.SPREAD),
}
PER_COMPONENT = {
    "add": kernel.ADD,
    "sub": kernel.SUB,
    "mul": kernel.MUL,
    "logistic": kernel.LOGISTIC,
}
OF_TWO_VECTORS = {
    "dot": kernel.DOT,
    "cross": kernel.CROSS,
    "sin_angle": kernel.SIN_ANGLE,
    "cos_angle": kernel.COS_ANGLE,
}


class Program(NamedTuple):
    """A rule as the last arguments of `kernel.steer`, and whether it reads the drift."""

    arguments: tuple[object, ...]
    reads_drift: bool


def assemble(rule: gp.PrimitiveTree) -> Program:
    """Translate a rule. The k-th R from the left draws from the streams 2k and 2k + 1."""
    values = _Values()
    result = [values.for_particles(part) for part in fold(rule, values.leaf, values.apply)]
    swarm_code = [
        _line(instruction, ~value, [~operand for operand in _operands(instruction)])
        for instruction, value in values.of_swarm.items()
    ]
    code, rows = _allocate(list(values.of_particle), result)
    arguments = (
        *(np.array(lines, dtype=np.uint32).reshape(-1, 6) for lines in (swarm_code, code)),
        np.array(list(values.constants), dtype=float),
        (rows[result[0]], rows[result[1]]),
        max(rows) + 1,
        not values.inputs.isdisjoint(("centre", "spread")),
        "spread" in values.inputs,
    )
    return Program(arguments, DRIFT in values.inputs)


class _Values:
    """Numbers the distinct values of a rule, each after those that it needs."""

    def __init__(self) -> None:
        self.of_particle: dict[Instruction, int] = {}
        self.of_swarm: dict[Instruction, int] = {}
        self.constants: dict[float, int] = {}
        self.inputs: set[str] = set()
        self._literals: dict[int, Instruction] = {}
        self._streams = 0

    def leaf(self, symbol: str | float) -> Vector:
        if not isinstance(symbol, str):
            literal = kernel.CONSTANT, self.constants.setdefault(symbol, len(self.constants))
            value = self._swarm(literal)
            self._literals[value] = literal
            return value, value
        self.inputs.add(symbol)
        if symbol in SWARM_INPUTS:
            x, y = SWARM_INPUTS[symbol]
            return ~x, ~y
        if symbol == NOISE:
            operation, x, y = kernel.DRAW, self._streams, self._streams + 1
            self._streams += 2
        else:
            operation, (x, y) = kernel.LOAD, PARTICLE_INPUTS[symbol]
        return self._particle((operation, x)), self._particle((operation, y))

    def apply(self, name: str, arguments: list[Vector]) -> Vector:
        if name in OF_TWO_VECTORS:
            value = self._compute(OF_TWO_VECTORS[name], arguments[0] + arguments[1])
            return value, value
        xs, ys = zip(*arguments, strict=True)
        return self._compute(PER_COMPONENT[name], xs), self._compute(PER_COMPONENT[name], ys)

    def for_particles(self, value: int) -> int:
        if value >= 0:
            return value
        return self._particle(self._literals.get(value) or (kernel.SHARE, ~value))

    def _compute(self, operation: int, operands: tuple[int, ...]) -> int:
        if max(operands) < 0:
            return self._swarm((operation, *operands))
        return self._particle((operation, *map(self.for_particles, operands)))

    def _particle(self, instruction: Instruction) -> int:
        return self.of_particle.setdefault(instruction, len(self.of_particle))

    def _swarm(self, instruction: Instruction) -> int:
        return self.of_swarm.setdefault(instruction, ~(kernel.SWARM_INPUTS + len(self.of_swarm)))


def _allocate(
    instructions: list[Instruction], result: list[int]
) -> tuple[list[Instruction], list[int]]:
    """Return the code and each value's row. A row is used again once its value is not needed."""
    last_use = {value: line for line, each in enumerate(instructions) for value in _operands(each)}
    last_use |= dict.fromkeys(result, len(instructions))
    code: list[Instruction] = []
    rows: list[int] = []
    free = list(reversed(range(len(instructions))))
    for line, instruction in enumerate(instructions):
        operands = _operands(instruction)
        rows.append(free.pop())
        code.append(_line(instruction, rows[-1], [rows[value] for value in operands]))
        # Freed only now: a loop whose target is also a source would not run as SIMD.
        free += {rows[value] for value in operands if last_use[value] == line}
    return code, rows


def _operands(instruction: Instruction) -> Instruction:
    return instruction[1:] if instruction[0] >= kernel.ADD else ()


def _line(instruction: Instruction, target: int, sources: list[int]) -> Instruction:
    return (instruction[0], target, *(sources or instruction[1:]), 0, 0, 0)[:6]
