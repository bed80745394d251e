import math
import operator
import random
import subprocess
import sys

import numpy as np
import pytest
import sympy
from deap import gp
from hypothesis import given, settings
from hypothesis import strategies as st

import deap_gpso
from deap_gpso import to_sympy
from tests.support import ARRAYS, MIXED, TYPED, chain, random_tree, tree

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
        ("mul(ARG0, lt(ARG0, 1))", TYPED, "ARG0*indicator(ARG0 < 1)"),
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
    assert convert("f(x, 2)", f=(operator.and_, 2)) == sympy.Function("f")(x, 2)
    with_numbers = convert("f(x, y)", f=(operator.and_, 2), g=(operator.add, 2))
    assert with_numbers == sympy.Function("f")(x, y)
    assert convert("f(x, g(y))", f=(operator.or_, 2), g=(operator.not_, 1)) == x | ~y


PYTHON = {
    1: [operator.not_, operator.neg, abs, math.floor],
    2: [operator.add, operator.sub, operator.mul, operator.gt, operator.le, operator.eq, max],
}
NUMPY = {
    1: [np.logical_not, np.square, np.absolute, np.sign],
    2: [np.add, np.subtract, np.multiply, np.greater, np.less, np.equal, np.minimum],
}
GATES = {2: [np.logical_and, np.logical_or, np.logical_xor]}
BITS = {1: [operator.not_], 2: [operator.and_, operator.or_, operator.xor]}
NUMBERS, POINTS = (0, 1, 2, 0.5, -1.0, True, False), [(0.75, 0.25), (0.0, 1.0), (-1.0, 0.5)]


def set_of(*groups, constants=NUMBERS):
    pset = gp.PrimitiveSet("main", 2)
    pset.renameArguments(ARG0="x", ARG1="y")
    for group in groups:
        for arity, functions in group.items():
            for function in functions:
                is_taken = function.__name__ in pset.context
                pset.addPrimitive(function, arity, name="np_" * is_taken + function.__name__)
    for constant in constants:
        pset.addTerminal(constant)
    return pset


@pytest.mark.parametrize(
    ("pset", "points"),
    [
        (set_of(PYTHON), POINTS),
        (set_of(NUMPY, GATES), POINTS),
        (set_of(PYTHON, NUMPY, GATES), POINTS),
        (set_of(BITS, constants=(0, 1)), [(0, 0), (0, 1), (1, 0), (1, 1)]),
    ],
)
@settings(max_examples=100, derandomize=True)
@given(seed=st.integers())
def test_any_mix_of_logic_and_numbers_has_the_value_of_the_tree(pset, points, seed):
    random.seed(seed)
    individual = random_tree(pset, 1, 3)
    formula, function = to_sympy(individual, pset), gp.compile(individual, pset)
    for point in points:
        try:
            expected = function(*point)
        except TypeError:  # numpy does not subtract truth values
            continue
        assert sympy.lambdify((x, y), formula, "math")(*point) == expected, individual


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("add(gt(x, 0.5), gt(x, 0.1))", 2),
        ("np_add(greater(x, 0.5), greater(x, 0.1))", 1),  # numpy adds truth values by "or"
        ("mul(gt(x, 0.5), x)", 0.7),
        ("add(logical_or(x, 0), y)", 1.9),
        ("equal(less(x, y), 1)", 1),
    ],
)
def test_truth_values_count_as_numbers_however_the_formula_is_run(text, expected):
    pset = set_of(PYTHON, NUMPY, GATES)
    formula = to_sympy(tree(text, pset), pset)
    value = formula.subs({x: 0.7, y: 0.9})
    assert (1 if value is sympy.true else float(value)) == pytest.approx(expected)
    columns = np.full(3, 0.7), np.full(3, 0.9)
    np.testing.assert_allclose(sympy.lambdify((x, y), formula)(*columns), expected)


def test_an_indicator_prints_as_a_bracket_in_latex():
    formula = convert("f(g(x, y), x)", f=(operator.mul, 2), g=(operator.gt, 2))
    assert sympy.latex(formula) == r"x \left[x > y\right]"


@pytest.mark.parametrize(
    ("text", "power", "printed"),
    [
        ("tanh(power(9, power(9, 9)))", np.power, str(np.tanh(np.power(9, 9**9)))),  # wraps around
        ("tanh(power(9.0, power(9, 9)))", np.power, "1.0"),
        ("tanh(power(9, power(9, 9)))", operator.pow, "tanh(power(9, 387420489))"),
        ("power(mul(9, x), power(9, 9))", operator.pow, "power(9*x, 387420489)"),
        ("power(power(mul(9, x), 999), 999)", operator.pow, "power(9*x, 999)**999"),
        ("mul(power(2, 0.5), power(x, power(2, 3)))", math.pow, "1.4142135623731*x**8"),
        ("mul(tanh(2), x)", math.pow, "x*tanh(2)"),
    ],
)
def test_huge_powers_convert_at_once_and_small_constants_stay_exact(text, power, printed):
    found = convert(text, tanh=(np.tanh, 1), mul=(operator.mul, 2), power=(power, 2))
    assert sympy.sstr(found, full_prec=False) == printed


def test_a_piecewise_form_keeps_the_protection_of_a_division():
    def div(left, right):
        return left / right if right else 1

    pset = set_of({2: [operator.sub, div]})
    form = {div: lambda a, b: sympy.Piecewise((a / b, sympy.Ne(b, 0)), (1, True))}
    formula = to_sympy(tree("sub(div(y, x), div(x, sub(y, y)))", pset), pset, functions=form)
    assert [formula.subs({x: value, y: 6}) for value in (0, 2)] == [0, 2]


def test_a_tree_that_is_too_large_or_too_deep_is_refused():
    doublings = [f"@{n + 1} = add(@{n}, @{n})" for n in range(1, 100)]
    with pytest.raises(ValueError, match=r"1\.3e\+30 nodes, which is too many to print"):
        to_sympy(tree("\n".join(["@1 = x", *doublings, "@100"])), MIXED)
    with pytest.raises(ValueError, match="10,001 nodes"):
        to_sympy(chain("sin", 10_000), MIXED)
    with pytest.raises(ValueError, match="nested too deeply"):
        to_sympy(chain("sin", 2000), MIXED)
    assert to_sympy(tree("@1 = sin(x)  mul(@1, @1)"), MIXED) == sympy.sin(x) ** 2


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


def test_feature_trees_give_a_formula_each():
    trees = [tree("sin(x)"), tree("y"), tree("mul(x, y)")]
    assert to_sympy(trees, MIXED) == to_sympy(trees, [MIXED] * 3) == [sympy.sin(x), y, x * y]
    assert to_sympy(trees[:1], MIXED) == [sympy.sin(x)]
    assert to_sympy([tree("y"), tree("half()", TYPED)], [MIXED, TYPED])[1].name == "half"
    with pytest.raises(ValueError, match="each of the 3 trees, got 2"):
        to_sympy(trees, [MIXED] * 2)


def test_importing_the_package_does_not_load_sympy():
    code = "import sys, deap_gpso; sys.exit('sympy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
