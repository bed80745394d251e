"""Formulas that users type, such as `2*pi*sqrt(length/9.81)`. The text is never run."""

import difflib
import math
import re
from collections.abc import Mapping, Sequence
from typing import NoReturn

from deap_gpso.regression.types import Nodes

MAX_CHARACTERS = 10_000
_MAX_DEPTH = 100
_TOKEN = re.compile(r"`(?:[^`]|``)*`|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\w+|\*\*|\S")
_SIGNS = {"−": "-", "×": "*", "·": "*", "^": "**"}
_SUMS, _PRODUCTS = {"+": "add", "-": "sub"}, {"*": "mul", "/": "div"}
_CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e, "E": math.e}
# What numpy, sympy and textbooks call our functions.
_ALIASES = {
    "ln": "log", "arcsin": "asin", "arccos": "acos", "arctan": "atan",
    "Abs": "abs", "Min": "min", "Max": "max", "minimum": "min", "maximum": "max",
}  # fmt: skip


def parse_formula(text: str, names: Sequence[str], arities: Mapping[str, int]) -> Nodes:
    """Return the nodes of a formula in prefix order, with column i as `xi`.

    Examples:
        >>> parse_formula("2*sin(`wind speed`)^3", ["t", "wind speed"], {"sin": 1})
        ['mul', 2.0, 'pow', 'sin', 'x1', 3.0]

    Args:
        text: Numbers, columns, calls, brackets and + - * / ** ^. A name that is no identifier
            stands in backticks.
        names: The columns' names.
        arities: The number of arguments of each function that may be called.
    """
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"A formula may have {MAX_CHARACTERS:,} characters, got {len(text):,}.")
    parser = _Parser(text, names, arities)
    nodes = parser.sum()
    parser.expect("", "an operator such as *")
    return nodes


class _Parser:
    """Recursive descent, with one method for each level of precedence."""

    def __init__(self, text: str, names: Sequence[str], arities: Mapping[str, int]) -> None:
        self._text = text
        self._columns = {name: f"x{index}" for index, name in enumerate(names)}
        self._arities = arities
        self._tokens = ["", *[_SIGNS.get(token, token) for token in _TOKEN.findall(text)][::-1]]
        self._depth = 0

    def sum(self) -> Nodes:
        nodes = self._product()
        while self._tokens[-1] in _SUMS:
            nodes = [_SUMS[self._tokens.pop()], *nodes, *self._product()]
        return nodes

    def expect(self, token: str, wanted: str) -> None:
        if self._tokens[-1] != token:
            self._unexpected(self._tokens[-1], wanted)
        self._tokens.pop()

    def _product(self) -> Nodes:
        nodes = self._signed_power()
        while self._tokens[-1] in _PRODUCTS:
            nodes = [_PRODUCTS[self._tokens.pop()], *nodes, *self._signed_power()]
        return nodes

    def _signed_power(self) -> Nodes:
        nodes: Nodes
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            self._refuse(f"It is nested more than {_MAX_DEPTH} deep.")
        if self._take("-"):
            first, *rest = self._signed_power()
            nodes = [-first] if isinstance(first, float) else ["mul", -1.0, first, *rest]
        elif self._take("+"):
            nodes = self._signed_power()
        else:
            nodes = self._atom()
            if self._take("**"):
                exponent = self._signed_power()
                nodes = ["exp", *exponent] if nodes == [math.e] else ["pow", *nodes, *exponent]
        self._depth -= 1
        return nodes

    def _atom(self) -> Nodes:
        token = self._tokens.pop()
        if token == "(":
            nodes = self.sum()
            self.expect(")", "a closing bracket")
            return nodes
        if re.match(r"\.?\d", token):
            if math.isinf(float(token)):
                self._refuse(f"The number {token:.30} is too large.")
            return [float(token)]
        if len(token) > 1 and token.startswith("`"):
            return [self._column(token[1:-1].replace("``", "`"))]
        if not re.match(r"\w", token):
            self._unexpected(token, "a number, a column or a function")
        if self._take("("):
            return self._call(token)
        if token in _CONSTANTS and token not in self._columns:
            return [_CONSTANTS[token]]
        return [self._column(token)]

    def _call(self, typed: str) -> Nodes:
        name = typed if typed in self._arities else _ALIASES.get(typed, typed)
        if name not in self._arities:
            self._refuse(
                f"There is no function {typed!r}, only {', '.join(self._arities)}. A column whose "
                "name has spaces or brackets stands in `backticks`."
            )
        nodes = [name, *self.sum()]
        for _ in range(self._arities[name] - 1):
            self.expect(",", f"a second argument of {typed}")
            nodes += self.sum()
        self.expect(")", f"the closing bracket of {typed}")
        return nodes

    def _column(self, name: str) -> str:
        if name not in self._columns:
            nearest = [column for column in self._columns if column.startswith(name)]
            nearest += difflib.get_close_matches(name, self._columns)
            advice = "For a constant to be tuned, write a first guess, such as 1."
            self._refuse(
                f"There is no column {name!r}. "
                + (f"Did you mean `{nearest[0]}`? {advice}" if nearest else advice)
            )
        return self._columns[name]

    def _take(self, token: str) -> bool:
        return self._tokens[-1] == token and bool(self._tokens.pop())

    def _unexpected(self, token: str, wanted: str) -> NoReturn:
        self._refuse(f"Expected {wanted}, got {repr(token) if token else 'its end'}.")

    def _refuse(self, cause: str) -> NoReturn:
        raise ValueError(f"Cannot read the formula {self._text!r:.80}. {cause}")
