import copy
import pickle
import random

import pytest
from deap import gp

from deap_gpso import parse_tree, tree_size, tree_text
from deap_gpso.trees.references import ancestry, expanded, uncover
from tests.support import ARRAYS, MIXED, TYPED, tree

SAVED = "@1 = add(x, 0.5)\n@2 = mul(@1, sin(@1))\nsub(@2, cos(@1))"
WRITTEN_OUT = "sub(mul(add(x, 0.5), sin(add(x, 0.5))), cos(add(x, 0.5)))"


def doubled(times):
    """x + x, doubled again and again: a full binary tree of this height."""
    lines = [f"@{n + 1} = add(@{n}, @{n})" for n in range(1, times + 1)]
    return "\n".join(["@1 = x", *lines, f"@{times + 1}"])


def test_a_saved_tree_reads_prints_and_saves_as_it_was():
    loaded = tree(SAVED)
    assert (len(loaded), tree_size(loaded), tree_size([loaded, loaded])) == (4, 13, 26)
    assert str(loaded) == WRITTEN_OUT
    assert tree_text(loaded) == SAVED
    assert tree_text(tree(WRITTEN_OUT)) == WRITTEN_OUT


@pytest.mark.parametrize(
    "text", ["\ufeff" + SAVED, SAVED.replace("\n", "\r\n") + "\r\n", SAVED.replace("\n", " \n\n\t")]
)
def test_an_editor_may_have_saved_the_file(text):
    assert tree_text(tree(text)) == SAVED


def test_constants_may_span_lines_and_types_are_checked():
    assert tree_size(tree("@1 = neg(array([1.,\n 2.]))\nadd(@1, @1)", ARRAYS)) == 5
    with pytest.raises(ValueError, match="Expected type int, got @1"):
        tree("@1 = half()\nmul(@1, @1)", TYPED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@1 = sin(@1)\n@1", "got '@1'"),
        ("@1 = x\n@1 = y\n@1", "one definition of @1"),
        ("@1 = x\n@2 = sin(@1)\n", "Expected a function, a terminal"),
        ("@1 = __import__('os')\n@1", "one of the set's names"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        parse_tree(text, MIXED)


def test_a_huge_tree_has_its_exact_size_and_refuses_to_be_written_out():
    huge = tree(doubled(3000))
    assert tree_size(huge) == 2**3001 - 1
    assert tree_text(huge) == doubled(3000)
    for write in (str, lambda it: gp.compile(it, MIXED)):
        with pytest.raises(ValueError, match=r"2\.5e\+903 nodes.*Evaluator can run it"):
            write(huge)


def test_a_long_ancestry_is_shared_by_clones_and_pickled_once_without_recursion():
    huge = tree(doubled(3000))
    assert copy.deepcopy(huge)[0] is huge[0]
    relatives = [gp.PrimitiveTree([each]) for each in ancestry(huge)[:-100:-1]]
    one, many = pickle.dumps(huge), pickle.dumps(relatives)
    assert len(many) < 1.1 * len(one)
    assert pickle.loads(one)[0] is huge[0]
    del huge, relatives
    assert tree_text(pickle.loads(many)[0]) == doubled(3000)


def test_any_node_can_be_uncovered_without_changing_the_tree():
    for index, node in enumerate(tree(WRITTEN_OUT)):
        loaded = tree(SAVED)
        place = uncover(loaded, index)
        assert loaded[place] == node
        assert len(expanded(loaded[:place])) == index
        assert str(loaded) == WRITTEN_OUT
    huge = tree(doubled(500))
    uncover(huge, random.Random(0).randrange(2**501 - 1))
    assert len(huge) <= 1001
    assert tree_size(huge) == 2**501 - 1
