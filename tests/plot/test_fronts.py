import math

import pytest
from matplotlib.figure import Figure

from deap_gpso import plot
from deap_gpso.problems.individuals import WeightedTree
from deap_gpso.swarm.validation import Validated


def scored(weights, *rows):
    population = [WeightedTree([], weights) for _ in rows]
    for individual, values in zip(population, rows, strict=True):
        individual.fitness.values = values
    return population


def test_the_steps_run_from_the_best_first_objective_and_leave_out_the_dominated():
    population = scored((1.0, -1.0), (0.5, 3), (0.9, 7), (0.4, 5), (math.nan, 1), (0.5, 3))
    ax = plot.pareto_front(population, names=("accuracy", r"$\size{"), label="a", ax=Figure().gca())
    ax.figure.draw_without_rendering()
    assert ax.lines[0].get_xydata().tolist() == [[0.9, 7], [0.5, 3]]
    assert ax.get_xlabel() == "accuracy"


def test_a_third_objective_is_the_colour():
    population = scored((-1.0,) * 3, (1, 2, 3), (2, 1, 4), (2, 2, 4))
    dots = plot.pareto_front(population, ax=Figure().gca()).collections[0]
    assert (dots.get_offsets().tolist(), dots.get_array().tolist()) == ([[1, 2], [2, 1]], [3, 4])


@pytest.mark.parametrize(
    ("population", "names"),
    [([], None), (scored((1.0,), (1,)), None), (scored((1.0, 1.0), (1, 2)), ["one"])],
)
def test_other_numbers_of_objectives_or_names_are_refused(population, names):
    with pytest.raises(ValueError, match="objectives"):
        plot.pareto_front(population, names=names)


def test_a_tradeoff_shows_both_scores_and_marks_the_answer():
    entries = [Validated(None, 3, 5.0, 6.0, False), Validated(None, 9, 1.0, 2.0, True)]
    ax = plot.tradeoff(entries, ax=Figure().subplots())
    assert {line.get_label(): line.get_xydata().tolist() for line in ax.lines} == {
        "training": [[3, 5], [9, 1]],
        "validation": [[3, 6], [9, 2]],
        "answer": [[9, 2]],
    }
    with pytest.raises(ValueError, match=r"log\.tradeoff"):
        plot.tradeoff([{"gen": 0}])
