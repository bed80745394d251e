import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from deap_gpso.estimator import SwarmRegressor
from deap_gpso.regression import interpreter, least_squares, scoring, search

RNG = np.random.default_rng(0)
X, X_NEW = RNG.uniform(1, 5, (2, 150, 3))


def truth(rows):
    return 2 + 3 * rows[:, 0] / rows[:, 1] + np.log(rows[:, 2])


Y = truth(X) + RNG.normal(0, 0.1, len(X))


def quick(**options):
    return SwarmRegressor(**{"max_evaluations": 3000, "random_state": 0} | options)


@estimator_checks.parametrize_with_checks([quick(max_evaluations=1000)])
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


def test_column_names_are_checked_as_scikit_learn_expects():
    estimator_checks.check_dataframe_column_names_consistency("swarm", quick(max_evaluations=100))


def test_an_exact_formula_is_recovered_and_ends_the_search_early():
    model = SwarmRegressor(random_state=0).fit(X, 2 + 3 * X[:, 0] / X[:, 1])
    assert sympy.nsimplify(model.sympy(), tolerance=1e-6) == sympy.sympify("2 + 3 * x0 / x1")
    assert model.n_evaluations_ < model.max_evaluations / 2


@pytest.mark.parametrize(
    ("scales", "offsets", "target_scale"),
    [([1e-9, 1, 1e12], 0, 1e-20), ([1e200, 1e-200, 1], 0, 1e200), ([1e3, 1, 1], [1.7e9, 0, 0], 1)],
)
def test_units_and_offsets_do_not_matter(scales, offsets, target_scale):
    model = quick(max_evaluations=10_000).fit(X * scales + offsets, Y * target_scale)
    errors = model.predict(X_NEW * scales + offsets) / target_scale - truth(X_NEW)
    assert np.mean(errors**2) < 0.01 * Y.var()


def test_the_columns_that_matter_are_found_among_hundreds():
    rng = np.random.default_rng(1)
    wide = rng.normal(size=(80, 300))
    model = quick().fit(wide, wide[:, 7] - 2 * wide[:, 280] + rng.normal(0, 0.1, 80))
    assert {symbol.name for symbol in model.sympy().free_symbols} == {"x7", "x280"}


def test_whole_number_boolean_constant_and_vanishing_columns_are_read():
    count = pd.array(range(150), dtype="Int64")
    table = pd.DataFrame({"n": count, "on": X[:, 0] > 3, "zero": 0, "dust": X[:, 1] * 1e-310})
    target = table["n"] + 30 * table["on"]
    assert quick().fit(table, target).score(table, target) == pytest.approx(1)


def test_pure_noise_gets_the_mean():
    noise = np.random.default_rng(2).normal(size=40)
    assert quick().fit(X[:40], noise).predict(X_NEW) == pytest.approx(noise.mean())


@pytest.mark.parametrize(
    ("table", "target"), [(X, np.full(150, 0.1)), (np.ones((4, 2)), [1, 2, 3, 6]), ([[0]], [7])]
)
def test_a_table_with_nothing_to_learn_gets_the_mean(table, target):
    model = quick().fit(table, target)
    assert model.predict(table) == pytest.approx(np.mean(target))
    assert len(model.front_) == 1


def test_no_pole_lies_between_training_points_even_where_the_data_has_one():
    x = np.linspace(-1, 1, 40)[:, np.newaxis]
    model = quick(max_evaluations=6000).fit(x, 1 / x[:, 0])
    for formula in model.front_:
        assert np.abs(formula.predict(np.linspace(-1, 1, 20_001)[:, np.newaxis])).max() < 200


def test_a_search_on_a_sample_is_refitted_on_all_rows():
    model = quick(max_samples=30).fit(X, X[:, 0] + 2 * X[:, 1] + Y - truth(X))
    residuals = model.predict(X) - (X[:, 0] + 2 * X[:, 1] + Y - truth(X))
    assert residuals.mean() == pytest.approx(0, abs=1e-9)
    assert residuals @ X[:, :2] == pytest.approx([0, 0], abs=1e-2)


@pytest.mark.parametrize("options", [{"max_evaluations": 100}, {}, {"max_samples": 50}])
def test_every_pass_over_the_rows_counts_in_the_budget(monkeypatch, options):
    passes = []

    def count(module, name, cost):
        kernel = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args: (passes.append(cost), kernel(*args))[1])

    count(scoring, "run_program", 1)
    count(interpreter, "run_program", 1)
    count(least_squares, "derivative_products", 2)
    model = quick(**options).fit(X, Y)
    assert model.max_evaluations / 2 < sum(passes) <= model.n_evaluations_ <= model.max_evaluations


def test_max_time_ends_the_search(monkeypatch):
    clock = iter(range(10**6))
    monkeypatch.setattr(search, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    assert quick(max_evaluations=10**5, max_time=5).fit(X, Y).n_evaluations_ < 3000


@pytest.mark.parametrize("max_size", [5, 6, 12])
def test_formulas_keep_to_the_size_and_the_functions(max_size):
    model = quick(max_size=max_size, functions=["add", "mul", "tanh"]).fit(X, Y)
    assert 1 < max(len(formula.tree) for formula in model.front_) <= max_size
    used = {node.name for formula in model.front_ for node in formula.tree if node.arity}
    assert used <= {"add", "mul", "tanh"}


def test_a_seed_fixes_the_result_whatever_the_threads():
    def fitted(options):
        return str(quick(**options).fit(X, Y).tree_)

    alone = fitted({})
    with ThreadPoolExecutor(3) as pool:
        same, threaded, other = pool.map(fitted, [{}, {"n_jobs": 3}, {"random_state": 1}])
    assert alone == same == threaded != other


@pytest.mark.parametrize("random_state", [None, 0])
def test_the_global_generators_are_left_as_found(random_state):
    before = random.getstate(), pickle.dumps(np.random.get_state())
    quick(random_state=random_state, max_evaluations=500).fit(X, Y)
    assert (random.getstate(), pickle.dumps(np.random.get_state())) == before


def test_it_works_in_a_pipeline_in_a_grid_search_and_after_a_pickle():
    pipeline = make_pipeline(StandardScaler(), quick(max_evaluations=1500))
    grid = GridSearchCV(pipeline, {"swarmregressor__max_size": [5, 30]}, cv=2).fit(X, Y)
    assert grid.best_params_ == {"swarmregressor__max_size": 30}
    loaded = pickle.loads(pickle.dumps(grid))
    assert loaded.predict(X_NEW).tolist() == grid.predict(X_NEW).tolist()
    assert loaded.best_estimator_[-1].sympy() == grid.best_estimator_[-1].sympy()


@pytest.mark.parametrize("cell", [np.nan, np.inf, None, pd.NA, "n/a", pd.Timestamp("2020-01-01")])
def test_a_bad_cell_is_reported_by_its_column(cell):
    clean = pd.DataFrame(X, columns=["a", "wind speed", "c"])
    spoilt = clean.astype(object)
    spoilt.loc[3, "wind speed"] = cell
    model = quick(max_evaluations=100)
    with pytest.raises(ValueError, match=r"column 'wind speed'.* row 3"):
        model.fit(spoilt, Y)
    with pytest.raises(ValueError, match=r"column 'wind speed'.* row 3"):
        model.fit(clean, Y).predict(spoilt)


def test_columns_of_one_name_are_refused():
    with pytest.raises(ValueError, match="unique"):
        quick().fit(pd.DataFrame(X, columns=["a", "a", "b"]), Y)


@pytest.mark.parametrize(
    "option",
    [
        {"max_evaluations": 10},
        {"max_time": 0},
        {"max_time": np.nan},
        {"max_size": 4},
        {"max_samples": 0.5},
        {"functions": "add,mul"},
        {"functions": ["add", "mul", "erf"]},
        {"functions": None},
        {"n_jobs": 0},
    ],
)
def test_a_bad_parameter_is_named(option):
    with pytest.raises(ValueError, match=f"Expected {next(iter(option))}"):
        quick(**option).fit(X, Y)


def test_there_is_no_formula_before_a_fit():
    for export in (quick().sympy, quick().latex):
        with pytest.raises(NotFittedError):
            export()
