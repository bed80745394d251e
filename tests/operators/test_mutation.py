import random
from copy import deepcopy

import pytest
from deap import gp
from hypothesis import given
from hypothesis import strategies as st

from deap_gpso import mutBlend, mutRegrow
from deap_gpso.operators.growth import grow
from deap_gpso.problems import Sextic
from tests.support import ARRAYS, MIXED, TYPED, chain, is_sound, random_tree, tree


@pytest.mark.parametrize("mutate", [mutRegrow, mutBlend])
@given(st.integers(), st.sampled_from([MIXED, TYPED, ARRAYS]))
def test_mutants_are_sound_and_edit_no_shared_node(mutate, seed, pset):
    random.seed(seed)
    original = random_tree(pset)
    text, mutant, keys = str(original), deepcopy(original), list(pset.terminals)
    for _ in range(6):
        assert mutate(individual=mutant, pset=pset)[0] is mutant
        assert is_sound(mutant, pset)
    assert (str(original), list(pset.terminals)) == (text, keys)


def test_regrowing_keeps_full_trees_full():
    sextic = Sextic()
    individual = sextic.toolbox(paper=True).individual()
    made = {str(mutRegrow(individual, sextic.pset)[0]) for _ in range(40)}
    assert (len(individual), individual.height) == (127, 6)
    assert len(made) > 20


def test_regrowing_below_the_height_gives_a_terminal():
    (mutant,) = mutRegrow(chain("sin", 5000), MIXED)
    assert 6 < len(mutant) < 5001
    assert {node.name for node in mutant[:-1]} == {"sin"}


def test_blend_makes_no_lone_terminal():
    assert min(len(mutBlend(tree("sin(x)"), MIXED)[0]) for _ in range(300)) == 2


def test_blend_nudges_constants():
    mutants = [mutBlend(tree("sin(100.0)"), MIXED)[0] for _ in range(200)]
    assert any(len(mutant) == 2 and 90 < _number(mutant[1]) < 100 for mutant in mutants)


def _number(node):
    return node.value if isinstance(node.value, float) else 0


@pytest.mark.parametrize("mutate", [mutRegrow, mutBlend])
def test_each_tree_of_a_list_is_mutated_with_its_own_set(mutate):
    forest = [tree("sin(x)"), tree("half()", TYPED)]
    for _ in range(20):
        mutate(forest, [MIXED, TYPED])
    assert all(map(is_sound, forest, [MIXED, TYPED]))
    assert not {"sin(x)", "half()"} & set(map(str, forest))
    with pytest.raises(ValueError, match="one primitive set for each"):
        mutate(forest, [MIXED])


def test_a_type_that_can_never_end_is_named():
    pset = gp.PrimitiveSetTyped("endless", [], list)
    pset.addPrimitive(sorted, [list], list)
    with pytest.raises(ValueError, match="terminal of that type"):
        grow(pset, list, 2)


def test_blend_mostly_puts_a_new_function_above_a_node():
    # Six edits in ten, at the root for one in four. No other edit keeps the whole tree as a branch.
    text = "sin(cos(sin(x)))"
    mutants = [mutBlend(tree(text), MIXED)[0] for _ in range(2000)]
    above = [m for m in mutants if text in str(m)[1:] and m[0].name not in ("sin", "cos")]
    assert len(above) / 2000 == pytest.approx(0.6 / 4 * 9 / 11, abs=0.025)
    assert {mutant[0].name for mutant in above} == {"add", "sub", "mul", "choose"}
