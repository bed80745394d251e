from random import Random

import numpy as np
import pytest

from deap_gpso.regression.search.edits import Editor, reductions, regroupings
from deap_gpso.regression.search.terms import skeleton, sums_in
from deap_gpso.regression.search.tuning import failures_ignored

COLUMNS = np.random.default_rng(0).uniform(1, 3, (3, 80))
X, Y, Z = COLUMNS
TEXT = "2.1*x*y + 0.7*exp(-0.3*z)/(x + 1.9) + 4.4"


def edited(rows, edit, columns=("x0", "x1", "x2")):
    language, found = rows.scorer.language, []
    editor = Editor(rows.scorer, Random(0), columns, language.calls)
    for _ in range(300):
        with failures_ignored():
            found.append(language.simplify(edit(editor, rows.read(TEXT))))
    return found


def names_in(terms):
    return [base[0] for inner, _ in sums_in(terms) for term in inner for base, _ in term[0]]


def test_growth_gives_varied_sums_that_have_values_of_the_parents_size(table):
    rows = table(COLUMNS, X)
    children = edited(rows, Editor.grow)
    sizes = np.array([np.abs(rows.scorer.values(child)).mean() for child in children])
    assert len(set(map(skeleton, children))) > 200
    assert np.mean((sizes > 1) & (sizes < 100)) > 0.9  # the parent's is about 13


def test_growth_brings_in_only_the_given_columns_and_functions(table):
    rows = table(np.r_[COLUMNS, COLUMNS**2], X, ["add", "mul", "div", "exp", "sin"])
    names = {name for child in edited(rows, Editor.grow, ["x4"]) for name in names_in(child)}
    assert names - {"cos"} == {"x0", "x1", "x2", "x4", "exp", "sin", "~"}


def test_shrinking_removes_each_part_in_turn_and_adds_none(table):
    rows = table(COLUMNS, X)
    parent, children = rows.read(TEXT), edited(rows, Editor.shrink)
    for name in ("x1", "x2", "exp", "~"):
        assert any(name not in names_in(child) for child in children)
    assert all(set(names_in(child)) <= set(names_in(parent)) for child in children)


@pytest.mark.parametrize("text", ["x*y + 2*x*z + y", "x*(y + 2*z) + 3", "z*y - z*y*cos(x)"])
def test_a_regrouping_has_the_same_values(table, text):
    rows = table(COLUMNS, X)
    forms = list(regroupings(rows.read(text)))
    assert forms
    for form in forms:
        assert rows.scorer.values(form) == pytest.approx(rows.scorer.values(rows.read(text)))


def test_the_root_of_a_square_goes_only_where_the_sign_is_known(table):
    rows = table(COLUMNS, X)
    assert rows.read("sqrt(tanh(x/y)**2)") == rows.read("tanh(x/y)")
    values = rows.scorer.values(rows.read("sqrt(tanh(x - y)**2)"))
    assert values == pytest.approx(np.abs(np.tanh(X - Y)))


def test_reductions_drop_a_term_or_tie_two_near_coefficients(table):
    rows = table(COLUMNS, X)
    found = map(rows.scorer.language.simplify, reductions(rows.read("5.5 - 5.2*exp(-x)")))
    assert set(found) == set(map(rows.read, ["5.5", "-5.2*exp(-x)", "5.5*(1 - exp(-x))"]))
