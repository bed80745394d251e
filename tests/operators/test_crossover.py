import operator
import random
from collections import Counter
from copy import deepcopy
from statistics import mean

import pytest
from deap import algorithms, gp
from hypothesis import given
from hypothesis import strategies as st

import deap_gpso
from deap_gpso import cxConvex, cxWeightedHomologous, cxWeightedOnePoint, cxWeightedSubtree, shd
from tests.support import (
    ARRAYS,
    CROSSOVERS,
    MIXED,
    TYPED,
    WEIGHTED,
    chain,
    is_sound,
    random_tree,
    script_toolbox,
    tree,
)

weights = st.floats(0, 1)
psets = st.sampled_from([MIXED, TYPED, ARRAYS])


def children(crossover, first, second, weight=0.5):
    options = {"weight": weight} if crossover in WEIGHTED else {}
    return crossover(deepcopy(first), deepcopy(second), **options)


@pytest.mark.parametrize("crossover", CROSSOVERS)
@given(st.integers(), psets, weights)
def test_children_are_sound_and_share_out_their_parents_nodes(crossover, seed, pset, weight):
    random.seed(seed)
    for _ in range(5):
        first, second = random_tree(pset), random_tree(pset)
        child1, child2 = children(crossover, first, second, weight)
        assert is_sound(child1, pset)
        assert is_sound(child2, pset)
        assert Counter(map(id, child1 + child2)) == Counter(map(id, first + second))


@pytest.mark.parametrize("crossover", CROSSOVERS[1:])
@given(st.integers(), psets, weights)
def test_common_region_children_lie_between_their_parents(crossover, seed, pset, weight):
    random.seed(seed)
    first, second = random_tree(pset, 2), random_tree(pset, 2)
    for child in children(crossover, first, second, weight):
        assert shd(first, child) + shd(child, second) == pytest.approx(shd(first, second))


@pytest.mark.parametrize("weight", [0.2, 0.7])
@pytest.mark.parametrize("other", ["sub(cos(y), z)", "sub(cos(y), add(z, z))"])
def test_homologous_children_go_their_weight_of_the_way(weight, other):
    first, second = tree("add(sin(x), mul(x, y))"), tree(other)
    ways = [
        shd(first, children(cxWeightedHomologous, first, second, weight)[0]) for _ in range(1500)
    ]
    assert mean(ways) == pytest.approx(weight * shd(first, second), abs=0.02)


def test_the_papers_example_cuts_at_depths_4_and_8():
    child, mirror = cxWeightedSubtree(chain("sin", 5), chain("cos", 10, "y"), weight=0.2)
    assert str(child) == "sin(" * 4 + "cos(" * 2 + "y" + ")" * 6
    assert str(mirror) == "cos(" * 8 + "sin(x" + ")" * 9


def test_the_cut_depth_is_rounded_in_proportion_to_its_fraction():
    first, second = chain("sin", 4), chain("cos", 9)
    cuts = [
        str(children(cxWeightedOnePoint, first, second, 0.3)[0]).count("sin") for _ in range(600)
    ]
    assert set(cuts) == {2, 3}
    assert mean(cuts) == pytest.approx(0.7 * 4, abs=0.06)


def test_subtree_swap_moves_between_equal_parents():
    parent = chain("sin", 5)
    assert {len(children(cxWeightedSubtree, parent, parent)[0]) for _ in range(50)} == {5, 6, 7}


def test_types_move_the_cut_to_the_nearest_depth_that_fits():
    first = tree("mul(ARG0, sub(ARG1, sub(ARG1, ARG1)))", TYPED)  # only ints below depth 1
    second = tree("add(0.5, 0.5)", TYPED)
    child, _ = cxWeightedSubtree(first, second, weight=1e-9)
    assert str(child) == "mul(0.5, sub(ARG1, sub(ARG1, ARG1)))"


def test_a_subclass_fills_its_parents_slot():
    first, second = tree("mul(ARG0, ARG1)", TYPED), tree("mul(ARG0, True)", TYPED)
    made = {str(children(cxWeightedSubtree, first, second, 1e-9)[0]) for _ in range(40)}
    assert "mul(ARG0, True)" in made


def test_a_swap_must_fit_both_ways():
    # A bool fits the int's slot, but the int does not fit the bool's.
    first = tree("choose(True, ARG0, ARG0)", TYPED)
    second = tree("mul(0.5, ARG1)", TYPED)
    for parents in [(first, second), (second, first)] * 30:
        assert all(is_sound(child, TYPED) for child in children(cxWeightedSubtree, *parents, 1e-9))


def test_trees_with_no_type_in_common_change_places_whole():
    first = gp.PrimitiveTree(tree("mul(ARG0, len('a, (b)'))", TYPED)[2:])  # ints and text
    second = tree("add(ARG0, 0.5)", TYPED)
    assert children(cxWeightedSubtree, first, second, 1e-9) == (second, first)


def test_one_point_cuts_at_any_place_of_its_depth():
    first, second = tree("add(x, x)"), tree("add(y, sin(y))")
    made = {str(children(cxWeightedOnePoint, first, second, 1e-9)[0]) for _ in range(40)}
    assert made == {"add(y, x)", "add(x, sin(y))"}


@pytest.mark.parametrize("crossover", WEIGHTED)
def test_weights_0_and_1_are_exact(crossover):
    first, second = random_tree(MIXED, 3), random_tree(MIXED, 3)
    assert children(crossover, first, second, 0) == (first, second)
    assert children(crossover, first, second, 1) == (second, first)


@pytest.mark.parametrize("weight", [-0.1, 1.1, float("nan")])
def test_a_bad_weight_is_refused(weight):
    with pytest.raises(ValueError, match="weight from 0 to 1"):
        cxWeightedSubtree(tree("x"), tree("y"), weight=weight)


@pytest.mark.parametrize("crossover", CROSSOVERS)
def test_tall_trees_in_lists_are_edited_in_place(crossover):
    first = [chain("sin", 5000), tree("x")]
    second = [chain("cos", 5000), tree("y")]
    tall = first[0]
    returned = crossover(first, second)
    assert list(map(id, returned)) == [id(first), id(second)]
    assert {node.name for node in tall} == {"sin", "cos", "ARG0"}
    assert all(is_sound(part, MIXED) for part in first + second)


@pytest.mark.parametrize("crossover", CROSSOVERS)
def test_crossovers_serve_easimple_under_a_static_limit(crossover):
    toolbox = script_toolbox()
    toolbox.register("mate", crossover)
    toolbox.decorate("mate", gp.staticLimit(operator.attrgetter("height"), 3))
    population = toolbox.population(20)
    before = set(map(str, population))
    algorithms.eaSimple(population, toolbox, 1, 0, 3, verbose=False)
    assert set(map(str, population)) - before
    assert max(individual.height for individual in population) <= 3


def test_a_convex_child_takes_each_parents_share_and_leaves_them_alone():
    parents = [tree(f"add(add({leaf}, {leaf}), add({leaf}, {leaf}))") for leaf in "xyz0"]
    before = deepcopy(parents)
    text = "".join(
        str(cxConvex(parents, (0.2, 0.5, 0.3, 0), cxWeightedHomologous)) for _ in range(500)
    )
    assert [text.count(leaf) / 2000 for leaf in "xyz"] == pytest.approx([0.2, 0.5, 0.3], abs=0.04)
    assert "0" not in text
    assert parents == before


def test_a_convex_child_is_new_and_unscored():
    parents = script_toolbox().population(3)
    parents[1].fitness.values = (1,)
    child = cxConvex(parents, (0, 1, 0), cxWeightedSubtree)
    assert child == parents[1]
    assert type(child) is type(parents[1])
    assert (child.fitness.valid, parents[1].fitness.valid) == (False, True)


def test_either_parent_can_give_the_root():
    parents = [chain("sin", 6), chain("cos", 6)]
    roots = {cxConvex(parents, (0.5, 0.5), cxWeightedSubtree).root.name for _ in range(30)}
    assert roots == {"sin", "cos"}


def test_a_step_that_static_limit_rejects_is_no_jump_to_the_other_parent():
    never = gp.staticLimit(len, 0)(deap_gpso.cxWeightedSubtree)
    parents = [chain("sin", 3), chain("cos", 3), tree("add(x, y)")]
    assert all(cxConvex(parents, (0.2, 0.4, 0.4), never) == parents[0] for _ in range(30))


@pytest.mark.parametrize("bad", [(0.5, 0.6, -0.1), (0.5, 0.5, 0.5), (0.5, 0.5, float("nan")), (1,)])
def test_bad_convex_weights_are_refused(bad):
    with pytest.raises(ValueError, match="weight"):
        cxConvex([tree("x")] * 3, bad, cxWeightedSubtree)
