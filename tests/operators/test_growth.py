import operator
import random
from collections import Counter

import pytest
from deap import gp
from hypothesis import given
from hypothesis import strategies as st

from deap_gpso import genTyped
from deap_gpso.operators.growth import grow
from tests.support import MIXED, TYPED, is_sound


@given(st.integers(), st.integers(0, 3), st.integers(0, 2))
def test_typed_trees_are_sound_and_no_higher_than_asked(seed, least, more):
    random.seed(seed)
    keys = list(TYPED.terminals), list(TYPED.primitives)
    made = gp.PrimitiveTree(genTyped(TYPED, least, least + more))
    assert is_sound(made, TYPED)
    assert made.height <= least + more
    assert keys == (list(TYPED.terminals), list(TYPED.primitives))


def test_an_untyped_set_gives_the_trees_of_gen_half_and_half():
    ours, theirs = (
        [gp.PrimitiveTree(generate(MIXED, 1, 3)) for _ in range(3000)]
        for generate in (genTyped, gp.genHalfAndHalf)
    )
    heights = Counter(made.height for made in ours)
    expected = Counter(made.height for made in theirs)
    assert heights.keys() == {1, 2, 3}
    assert dict(heights) == pytest.approx(dict(expected), rel=0.12)
    assert sum(map(len, ours)) == pytest.approx(sum(map(len, theirs)), rel=0.05)


def roundabout_pset():
    """The only way to a list goes through two sets, and nothing gives a dict."""
    pset = gp.PrimitiveSetTyped("roundabout", [str], list)
    pset.addPrimitive(sorted, [list], list)
    pset.addPrimitive(list, [dict], list)
    pset.addPrimitive(operator.or_, [set, set], list)
    pset.addPrimitive(set, [str], set)
    return pset


def test_a_tree_is_higher_than_asked_only_where_its_type_has_no_lower_one():
    pset = roundabout_pset()
    texts = {str(gp.PrimitiveTree(genTyped(pset, 0, 3))) for _ in range(60)}
    assert texts == {"or_(set(ARG0), set(ARG0))", "sorted(or_(set(ARG0), set(ARG0)))"}
    assert str(gp.PrimitiveTree(genTyped(pset, 3, 3, type_=str))) == "ARG0"


def test_a_branch_that_must_go_on_takes_the_way_that_ends_soonest():
    pset = roundabout_pset()
    pset.addPrimitive(str.split, [str], list)
    assert {str(gp.PrimitiveTree(grow(pset, list, 0))) for _ in range(20)} == {"split(ARG0)"}


def test_a_function_without_arguments_ends_a_branch():
    pset = gp.PrimitiveSetTyped("main", [], int)
    pset.addPrimitive(int, [], int)
    pset.addPrimitive(operator.neg, [int], int)
    assert {str(gp.PrimitiveTree(genTyped(pset, 0, 0))) for _ in range(20)} == {"int()"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda pset: genTyped(pset, 1, 2, dict), "type <class 'dict'>.*terminal of that type"),
        (lambda pset: grow(pset, dict, 2), "terminal of that type"),
        (lambda pset: genTyped(pset, 3, 2), "max_ to be a whole number, 3 or more"),
        (lambda pset: genTyped(pset, -1, 2), "min_"),
    ],
)
def test_what_cannot_be_grown_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(roundabout_pset())
