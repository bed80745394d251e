import math

import pandas as pd
import pytest
from scipy import stats

from deap_gpso import experiments


def made_up(maximize, **scores):
    return pd.DataFrame(
        {"problem": "p", "method": method, "seed": seed, "fitness": value, "solved": value == 9}
        | {"size": 5, "error": None, "maximize": maximize, "budget": 10, "evaluations": 6 + seed}
        | {"curve": [[3, 0], [6, value]]}
        for method, values in scores.items()
        for seed, value in enumerate(values)
    )


def test_the_summary_worked_by_hand():
    row = experiments.summarize(made_up(True, a=[1, 2, 9, 9])).iloc[0]
    figures = row[["mean", "median", "sd", "success", "success_low", "success_high", "evaluations"]]
    assert figures.tolist() == pytest.approx([5.25, 5.5, 4.349, 0.5, 0.15, 0.85, 7.5], abs=1e-3)


def test_figures_that_are_nan_are_counted_and_rank_last():
    results = made_up(False, a=[1] + [math.nan] * 5, b=[2] * 6)
    assert experiments.summarize(results)["missing"].tolist() == [5, 0]
    cells = experiments.table(results, format=None)
    assert cells[["median fitness", "NaN"]].to_numpy().tolist() == [["inf", "5"], ["2", ""]]


@pytest.mark.parametrize(("maximize", "winner"), [(True, "high"), (False, "low")])
def test_rank_tests_are_corrected_and_follow_the_direction_of_the_fitness(maximize, winner):
    low, high = range(8), range(10, 18)
    table = experiments.compare(made_up(maximize, low=low, high=high, twin=low))
    raw = stats.mannwhitneyu(low, high).pvalue
    assert table["better"].tolist()[:2] == [winner, ""]
    assert table["p_adjusted"].tolist() == pytest.approx([raw * 3 / 2, 1, raw * 3 / 2])


def test_each_measure_has_a_direction_of_its_own():
    results = made_up(False, low=range(8), high=range(10, 18))
    results["test_r2"] = results["reward"] = results["fitness"]
    assert experiments.compare(results, column="test_r2")["better"][0] == "high"
    with pytest.raises(ValueError, match="Is a larger 'reward' better"):
        experiments.compare(results, column="reward")
    assert experiments.compare(results, column="reward", maximize=True)["better"][0] == "high"
    results["directions"] = [{"reward": "min"}] * len(results)
    assert experiments.compare(results, column="reward")["better"][0] == "low"


def test_curves_hold_the_best_so_far():
    table = experiments.curves(made_up(True, a=[7]), points=5)
    assert table["evaluations"].tolist() == [2, 4, 6, 8, 10]
    assert table["fitness"].fillna(-1).tolist() == [-1, 0, 7, 7, 7]


def test_the_table_worked_by_hand():
    results = made_up(False, a=[11, 12, 13, 14, 15], b=[1, 2, 3, 4, 5], c=[12.5] * 5)
    cells = experiments.table(results.assign(solved=None), format=None)
    assert list(cells)[2:] == [
        *("median fitness", "quartiles", "worst", "A12", "p", "evaluations", "runs")
    ]
    # Of the 252 ways to split ten ranks, two are as extreme; the adjustment doubles that.
    assert cells.iloc[1].tolist() == ["p", "b", "3", "2 to 4", "5", "1.00", "0.016 +", "8", "5"]
    assert cells["A12"].tolist() == ["", "1.00", "0.60"]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_table_shows_wild_runs_that_the_median_hides(sign):
    tame, wild = [0.2 + step / 100 for step in range(15)], [12, 15, 40, 90, 700, 3e4]
    runs = {"tame": tame, "wild": tame[:9] + wild}
    results = made_up(sign < 0, **{name: [sign * x for x in one] for name, one in runs.items()})
    cells = experiments.table(results, format=None)
    assert cells["median fitness"].astype(float).tolist() == [sign * 0.27] * 2
    assert cells["worst"].astype(float).tolist() == [sign * 0.34, sign * 3e4]
    assert cells["outliers"].tolist() == ["", "6"]


@pytest.mark.parametrize(
    ("name", "markdown", "latex"),
    [
        ("1e3", "| 1e3 ", "& 1e3 &"),
        ("a|b *c*", r"a\|b \*c\*", r"a\textbar{}b *c*"),
        ("50% & $x_1$", r"50% \& \$x_1\$", r"50\% \& \$x\_1\$"),
    ],
)
def test_names_stay_text(name, markdown, latex):
    results = made_up(True, **{name: [1, 2]})
    assert markdown in experiments.table(results)
    assert latex in experiments.table(results, format="latex")
