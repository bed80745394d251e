"""Turns a rule into instructions for the kernel."""

from typing import NamedTuple

import numpy as np
from deap import gp

from deap_gpso.vectorfield import kernel
from deap_gpso.vectorfield.arrays import Array
from deap_gpso.vectorfield.language import DRIFT, NOISE, fold

# The rows that hold a value's x and y. A scalar has one row for both, and so half the work.
Rows = tuple[int, int]

INPUT_ROWS: dict[str, Rows] = {
    "x": (kernel.X, kernel.Y),
    "v": (kernel.VX, kernel.VY),
    "pbest": (kernel.PBEST_X, kernel.PBEST_Y),
    "gbest": (kernel.GBEST_X, kernel.GBEST_Y),
    "centre": (kernel.CENTRE_X, kernel.CENTRE_Y),
    "spread": (kernel.SPREAD, kernel.SPREAD),
    DRIFT: (kernel.DRIFT_X, kernel.DRIFT_Y),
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
    """A rule as the last arguments of `kernel.steer`."""

    code: kernel.Code
    constants: Array
    result: Rows
    row_count: int
    reads_centre: bool
    reads_drift: bool


def assemble(rule: gp.PrimitiveTree) -> Program:
    """Translate a rule. The k-th R from the left draws from the streams 2k and 2k + 1."""
    assembler = _Assembler()
    result = fold(rule, assembler.leaf, assembler.apply)
    code = np.array(assembler.code, dtype=np.uint32).reshape(-1, 6)
    constants = np.array(assembler.constants)
    reads_centre = not assembler.inputs.isdisjoint(("centre", "spread"))
    return Program(
        code, constants, result, assembler.row_count, reads_centre, DRIFT in assembler.inputs
    )


class _Assembler:
    def __init__(self) -> None:
        self.code: list[int] = []
        self.constants: list[float] = []
        self.row_count = kernel.FIRST_TEMPORARY
        self.inputs: set[str] = set()
        self._free_rows: list[int] = []
        self._streams = 0

    def leaf(self, symbol: str | float) -> Rows:
        if symbol == NOISE:
            stream, self._streams = self._streams, self._streams + 2
            return self._emit(kernel.DRAW, stream), self._emit(kernel.DRAW, stream + 1)
        if isinstance(symbol, str):
            self.inputs.add(symbol)
            return INPUT_ROWS[symbol]
        row = self._emit(kernel.CONSTANT, constant=symbol)
        return row, row

    def apply(self, name: str, arguments: list[Rows]) -> Rows:
        (ax, ay), (bx, by) = arguments[0], arguments[-1]
        if name in OF_TWO_VECTORS:
            x = y = self._emit(OF_TWO_VECTORS[name], ax, ay, bx, by)
        else:
            x = self._emit(PER_COMPONENT[name], ax, bx)
            y = x if (ax, bx) == (ay, by) else self._emit(PER_COMPONENT[name], ay, by)
        # Freed only now: a loop whose target is also a source would not run as SIMD.
        self._free_rows += [row for row in {ax, ay, bx, by} if row >= kernel.FIRST_TEMPORARY]
        return x, y

    def _emit(
        self, operation: int, a: int = 0, b: int = 0, c: int = 0, d: int = 0, constant: float = 0.0
    ) -> int:
        if self._free_rows:
            target = self._free_rows.pop()
        else:
            target, self.row_count = self.row_count, self.row_count + 1
        self.code += (operation, target, a, b, c, d)
        self.constants.append(constant)
        return target
