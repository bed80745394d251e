import pickle
import random

import pytest
from deap import creator, gp
from hypothesis import given
from hypothesis import strategies as st

from deap_gpso import common_region, pad_pset, unpad
from deap_gpso.problems import SantaFeAnt, Sextic
from tests.support import MIXED, TYPED, is_sound, mixed_pset, random_tree, tree


@given(st.integers(), st.sampled_from([(MIXED, (0.3, -2, 5)), (TYPED, (0.3, 2))]))
def test_an_unpadded_tree_has_the_same_outputs(seed, case):
    random.seed(seed)
    plain, inputs = case
    padded = pad_pset(plain)
    original = random_tree(padded, 0, 3)
    text = str(original)
    assert is_sound(unpad(original), plain)
    assert gp.compile(unpad(original), plain)(*inputs) == gp.compile(original, padded)(*inputs)
    assert str(original) == text


def test_full_padded_trees_share_their_whole_shape():
    padded = pad_pset(MIXED)
    first, second = (gp.PrimitiveTree(gp.genFull(padded, 3, 3)) for _ in range(2))
    assert len(common_region(first, second)) == len(first) == len(second) == 40


def test_a_terminal_can_act_at_any_depth():
    original = tree("sin(first(first(y, x, x), z, z), x, x)", pad_pset(MIXED))
    assert str(unpad(pickle.loads(pickle.dumps(original)))) == "sin(y)"


def test_the_original_set_is_left_alone_and_its_names_are_respected():
    pset = mixed_pset()
    pset.addPrimitive(min, 2, name="first")
    before = dict(pset.mapping), dict(pset.context), list(pset.primitives[object])
    assert str(unpad(tree("first(first_(x, y, z), y, z)", pad_pset(pset)))) == "first(x, y)"
    assert (pset.mapping, pset.context, pset.primitives[object]) == before


@pytest.mark.parametrize("problem", [SantaFeAnt(progn3=True), Sextic(seed=1)])
def test_the_built_in_problems_score_padded_trees(problem):
    padded = pad_pset(problem.pset)
    for _ in range(50):
        original = random_tree(padded, 1, 3)
        assert problem.evaluate(original) == problem.evaluate(unpad(original))


def test_an_unpadded_copy_has_its_own_fitness():
    original = creator.Minimal(tree("first(x, y, z)", pad_pset(MIXED)))
    original.fitness.values = (1,)
    plain = unpad(original)
    del original.fitness.values
    assert plain.fitness.values == (1,)


def test_spare_arguments_take_the_functions_type_if_it_has_terminals():
    padded = pad_pset(TYPED).mapping
    assert padded["sub"].args == [int, int, int]
    assert padded["pair"].args == [float, float, float]  # list has none


def test_the_pass_through_counts_as_a_function_and_an_empty_set_is_refused():
    assert pad_pset(MIXED).terminalRatio == 4 / (4 + 6 + 1)
    with pytest.raises(ValueError, match="functions and terminals"):
        pad_pset(gp.PrimitiveSet("bare", 1))
