import random

import numpy as np
import pandas as pd
import pytest
import sympy
from deap import gp

from deap_gpso import parse_tree
from deap_gpso.estimator import Formula, SwarmRegressor
from deap_gpso.problems import Regression
from deap_gpso.regression.domain import is_defined
from deap_gpso.regression.edits import FormulaEditor
from deap_gpso.regression.formula import Inputs
from deap_gpso.regression.operators import OPERATORS
from deap_gpso.regression.units import Units

NAMES = ["wind speed (m/s)", 'température "d\'été"', "__import__('os').abort()", "50% $_{x}^\\"]
UNIFORM = np.random.default_rng(0).uniform(1, 5, (120, 4))
TABLE = pd.DataFrame(UNIFORM * [1, 1e-7, 1e5, 1e3] + [0, 0, 0, 1.7e9], columns=NAMES)
Y = 1e3 * (UNIFORM[:, 0] / UNIFORM[:, 1] + np.sqrt(UNIFORM[:, 2]) + np.exp(UNIFORM[:, 3] / 3))
UNITS = Units.of(TABLE.to_numpy().T)
PROBLEM = Regression(UNITS.apply(TABLE.to_numpy().T.copy()).T, Y, functions=list(OPERATORS))


@pytest.fixture(scope="module")
def model():
    return SwarmRegressor(max_evaluations=8000, random_state=0).fit(TABLE, Y)


def formula_of(text, names=NAMES):
    inputs = Inputs(names, UNITS, PROBLEM.box, PROBLEM.interpreter)
    return Formula(parse_tree(text, PROBLEM.pset), 0.0, inputs)


def sympy_outputs(formula):
    function = sympy.lambdify([sympy.Symbol(name) for name in NAMES], formula.sympy(), "numpy")
    return np.broadcast_to(function(*TABLE.to_numpy().T), len(TABLE))


def test_the_front_trades_size_for_error_in_the_targets_units(model):
    sizes, errors = zip(*((formula.size, formula.error) for formula in model.front_), strict=True)
    assert list(sizes) == sorted(set(sizes)) == [len(formula.tree) for formula in model.front_]
    assert list(errors) == sorted(errors, reverse=True)
    measured = [np.sqrt(np.mean((formula.predict(TABLE) - Y) ** 2)) for formula in model.front_]
    assert measured == pytest.approx(errors)
    assert model.formula_ in model.front_


def test_the_tree_its_text_and_the_sympy_formula_all_give_the_predictions(model):
    for formula in model.front_:
        expected = formula.predict(TABLE)
        for tree in (formula.tree, parse_tree(str(formula.tree), model.pset_)):
            outputs = gp.compile(tree, model.pset_)(*TABLE.to_numpy().T)
            np.testing.assert_allclose(outputs, expected, rtol=1e-10)
        np.testing.assert_allclose(sympy_outputs(formula), expected, rtol=1e-8)


def test_random_formulas_export_to_the_same_numbers():
    random.seed(0)
    editor, checked = FormulaEditor(PROBLEM.pset, 20), 0
    for _ in range(100):
        tree = gp.PrimitiveTree(editor.new_tree())
        for _ in range(5):
            editor.mutate(tree)
        if is_defined(PROBLEM.interpreter.program(tree), PROBLEM.box):
            formula = formula_of(str(tree))
            outputs = formula.predict(TABLE)
            np.testing.assert_allclose(sympy_outputs(formula), outputs, rtol=1e-6, atol=1e-7)
            checked += 1
    assert checked > 30


@pytest.mark.parametrize("text", ["exp(x3)", "div(x0, square(exp(mul(-2.5, x3))))"])
def test_the_exponential_of_a_timestamp_does_not_overflow(text):
    formula = formula_of(text)
    np.testing.assert_allclose(sympy_outputs(formula), formula.predict(TABLE), rtol=1e-8)


def test_column_names_stay_text(model):
    assert {symbol.name for symbol in model.sympy().free_symbols} == set(NAMES)
    latex = model.latex()
    assert r"\text{\_\_import\_\_('os').abort()}" in latex
    assert r"\text{50\% \$\_\{x\}\^{}\textbackslash{}}" in latex


def test_latex_rounds_coefficients_but_not_offsets():
    factor, offset = UNITS.factors[3], UNITS.offsets[3]
    expected = rf"{factor:.2g} \cdot \left(x_{{3}} - {offset:.0f}\right)"
    assert formula_of("x3", names=None).latex(digits=2) == expected


def test_beyond_the_data_a_formula_extrapolates_until_it_has_no_value():
    rows = np.repeat(TABLE.to_numpy()[:1], 4, axis=0)
    rows[:, 0] = [1e6, 1e-6, 0, -3]
    outputs = formula_of("log(x0)").predict(rows)
    assert outputs[:2] == pytest.approx(np.log(UNITS.factors[0] * rows[:2, 0]))
    assert outputs[2:] == pytest.approx(np.log(PROBLEM.box[0, 0]))


def test_a_member_of_the_front_refuses_other_columns(model):
    with pytest.raises(ValueError, match="same order"):
        model.front_[-1].predict(TABLE.iloc[:, ::-1])
    with pytest.raises(ValueError, match="the 4 columns"):
        model.front_[-1].predict(UNIFORM[:, :3])
