import math
import operator
import random
import subprocess
import sys

import numpy as np
import pytest
import sympy
from deap import gp
from hypothesis import given
from hypothesis import strategies as st

import deap_gpso
from deap_gpso import to_sympy
from tests.support import ARRAYS, MIXED, TYPED, random_tree, tree

x, y = sympy.symbols("x y")

UNARY = "neg pos abs fabs negative positive square sqrt exp exp2 expm1 log log1p log2 log10 ceil "
UNARY += "floor sign erf sin cos tan sinh cosh tanh asin arcsin acos arccos atan arctan arcsinh"
BINARY = "add sub subtract mul multiply truediv divide floordiv floor_divide mod pow power hypot "
BINARY += "atan2 arctan2 maximum minimum lt le gt ge eq ne less greater_equal not_equal"
STANDARD = [
    (getattr(module, name), arity)
    for arity, names in enumerate([UNARY, BINARY], 1)
    for name in names.split()
    for module in (operator, math, np)
    if hasattr(module, name)
] + [(abs, 1), (pow, 2), (max, 2), (min, 2), (math.log, 2)]


def convert(text, **functions):
    pset = gp.PrimitiveSet("main", 2)
    pset.renameArguments(ARG0="x", ARG1="y")
    for name, (function, arity) in functions.items():
        pset.addPrimitive(function, arity, name=name)
    return to_sympy(tree(text, pset), pset)


def test_each_standard_function_is_recognised_under_any_name():
    for function, arity in STANDARD:
        found = convert("f(x)" if arity == 1 else "f(x, y)", f=(function, arity))
        for point in [(0.7, 0.3), (0.2, 0.9), (0.5, 0.5)]:
            value = found.subs(zip((x, y), point, strict=True))
            value = bool(value) if value in (sympy.true, sympy.false) else float(value)
            assert value == pytest.approx(function(*point[:arity])), function


def test_a_function_of_ones_own_stays_named_whatever_it_is_called():
    def protected(left, right):
        return left / right if right else 1

    found = convert("truediv(x, log(x))", truediv=(protected, 2), log=(lambda value: 0, 1))
    assert found == sympy.Function("truediv")(x, sympy.Function("log")(x))
    assert not found.has(sympy.log)
    assert "frac" not in sympy.latex(found)


def test_own_forms_and_symbols_can_be_given():
    forms = {MIXED.context["choose"]: lambda _, then, __: then, math.sin: sympy.cos}
    found = to_sympy(tree("choose(y, sin(x), z)"), MIXED, functions=forms, symbols={"x": 2 * y})
    assert found == sympy.cos(2 * y)


@given(st.integers())
def test_the_expression_has_the_value_of_the_tree(seed):
    random.seed(seed)
    individual = random_tree(MIXED, 0, 3)
    modules = [{"choose": MIXED.context["choose"]}, "math"]
    function = sympy.lambdify(sympy.symbols("x y z"), to_sympy(individual, MIXED), modules)
    assert function(0.3, -1.2, 2) == pytest.approx(gp.compile(individual, MIXED)(0.3, -1.2, 2))


@given(st.integers(), st.sampled_from([TYPED, ARRAYS]))
def test_any_tree_converts_and_prints(seed, pset):
    random.seed(seed)
    found = to_sympy(random_tree(pset, 0, 3), pset)
    assert isinstance(found, sympy.Basic)
    assert sympy.latex(found)


@pytest.mark.parametrize(
    ("text", "pset", "printed"),
    [
        ("add(mul(0.1, x), 0.30000000000000004)", MIXED, "0.1*x + 0.30000000000000004"),
        ("sub(mul(x, 2), inf)", MIXED, "2*x - oo"),
        ("choose(and_(True, lt(ARG0, 1)), half(), ARG0)", TYPED, "choose(ARG0 < 1, half(), ARG0)"),
        ("mul(ARG0, lt(ARG0, 1))", TYPED, "mul(ARG0, ARG0 < 1)"),
        ("max(pair(ARG0, ARG0))", TYPED, "max(pair(ARG0, ARG0))"),
        ("mul(ARG0, len('a, (b)'))", TYPED, "ARG0*len('a, (b)')"),
        ("neg(array([1., 2.]))", ARRAYS, "-[1.0, 2.0]"),
    ],
)
def test_constants_and_typed_nodes_print_faithfully(text, pset, printed):
    assert str(to_sympy(tree(text, pset), pset)) == printed


def test_operators_on_text_and_bits_are_not_taken_for_arithmetic_and_logic():
    pset = gp.PrimitiveSetTyped("main", [str, str], str)
    pset.addPrimitive(operator.add, [str, str], str)
    assert str(to_sympy(tree("add(ARG1, ARG0)", pset), pset)) == "add(ARG1, ARG0)"
    assert convert("f(x, 1)", f=(operator.and_, 2)) == sympy.Function("f")(x, 1)
    assert convert("f(x, g(y))", f=(operator.or_, 2), g=(operator.not_, 1)) == x | ~y


def test_a_large_shift_in_an_exponent_does_not_underflow():
    found = convert("exp(add(x, -900.0))", exp=(np.exp, 1), add=(np.add, 2))
    assert sympy.lambdify(x, found)(901.0) == pytest.approx(math.e)


def test_names_become_symbols_and_named_numbers_their_values():
    pset = gp.PrimitiveSet("main", 1)
    pset.renameArguments(ARG0="1/0")
    pset.addPrimitive(lambda *_: 0, 4, name="g")
    for name, value in {"turn": math.pi, "pi": 3, "act": print}.items():
        pset.addTerminal(value, name=name)
    nodes = [pset.mapping[name] for name in ("g", "1/0", "turn", "pi", "act")]
    assert to_sympy(nodes, pset).args == (sympy.Symbol("1/0"), sympy.pi, 3, sympy.Symbol("act"))


def test_each_draw_of_a_random_terminal_is_its_own_symbol():
    pset = gp.PrimitiveSet("main", 0)
    pset.addPrimitive(operator.sub, 2)
    pset.addTerminal(random.random, name="R")
    pset.noisy_terminals = {"R"}
    assert str(to_sympy(tree("sub(R, R)", pset), pset)) == "R_1 - R_2"


def test_adfs_padding_and_semantic_nodes_are_written_out():
    helper, main = gp.PrimitiveSet("helper", 2), gp.PrimitiveSet("main", 1)
    main.renameArguments(ARG0="x")
    helper.addPrimitive(operator.sub, 2)
    main.addADF(helper)
    deap_gpso.semantic_primitives(main)
    trees = [tree("helper(2, gs_logistic(x))", main), tree("sub(ARG1, ARG0)", helper)]
    assert to_sympy(trees, [main, helper]) == 1 / (1 + sympy.exp(-x)) - 2
    padded = deap_gpso.pad_pset(MIXED)
    assert to_sympy(tree("sin(first(x, y, y), y, y)", padded), padded) == sympy.sin(x)


def test_importing_the_package_does_not_load_sympy():
    code = "import sys, deap_gpso; sys.exit('sympy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
