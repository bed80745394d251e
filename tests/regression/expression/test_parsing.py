import math

import pytest

from deap_gpso.regression.expression.parsing import parse_formula

NAMES = ["a", "lambda", "wind `speed` (m/s)", "e"]
ARITIES = {"log": 1, "max": 2}


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("a - 1 - 2", ["sub", "sub", "x0", 1, 2]),
        ("a / 2 * 3 + .5e-3", ["add", "mul", "div", "x0", 2, 3, 0.0005]),
        ("a * (2 + lambda)", ["mul", "x0", "add", 2, "x1"]),
        ("-a^2", ["mul", -1, "pow", "x0", 2]),
        ("-2**a", ["mul", -1, "pow", 2, "x0"]),
        ("a ** -2 ** 3", ["pow", "x0", "mul", -1, "pow", 2, 3]),
        ("−2 × pi", ["mul", -2, math.pi]),
        ("ln(`wind ``speed`` (m/s)`)", ["log", "x2"]),
        ("max(e, E^a)", ["max", "x3", "exp", "x0"]),
    ],
)
def test_a_formula_is_read_as_in_mathematics(text, nodes):
    assert parse_formula(text, NAMES, ARITIES) == nodes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "got its end"),
        ("2 a", "an operator such as"),
        ("(a", "closing bracket"),
        ("max(a)", "second argument"),
        ("log(a, a)", "closing bracket of log"),
        ("lamda", "Did you mean `lambda`"),
        ("k * a", "first guess"),
        ("__import__('os').abort()", "no function '__import__'"),
        ("a.real", "got '.'"),
        ("1e999", "too large"),
        ("(" * 500 + "a" + ")" * 500, "nested"),
        ("a+" * 6000, "10,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_anything_else_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_formula(text, NAMES, ARITIES)
