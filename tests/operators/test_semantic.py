import math
import operator
import pickle
import random
from functools import partial

import numpy as np
import pytest
from deap import gp

from deap_gpso import tree_size
from deap_gpso.operators.semantic import (
    cxGeometricSemantic,
    logistic,
    mutDeflate,
    mutGeometricSemantic,
    mutMix,
    semantic_primitives,
)

POINTS = np.linspace(-2, 2, 9)
grow = partial(gp.genGrow, min_=1, max_=3)


def misleading_set():
    pset = gp.PrimitiveSet("main", 1)
    pset.addPrimitive(np.maximum, 2, name="add")
    pset.addPrimitive(np.minimum, 2, name="mul")
    pset.addPrimitive(np.sin, 1, name="lf")
    pset.addTerminal(0.5)
    return pset


class Condition:
    pass


def typed_set():
    pset = gp.PrimitiveSetTyped("main", [float], float)
    pset.addPrimitive(operator.mul, [float, float], float)
    pset.addPrimitive(np.where, [Condition, float, float], float, name="where")
    pset.addPrimitive(operator.lt, [float, float], Condition)
    pset.addTerminal(True, Condition)
    pset.addTerminal(-1.5, float)
    return pset


@pytest.fixture(params=[misleading_set, typed_set])
def pset(request):
    random.seed(1)
    return request.param()


def outputs(nodes, pset):
    return gp.compile(gp.PrimitiveTree(nodes), pset)(POINTS) + np.zeros_like(POINTS)


def squashed(nodes, pset):
    return 1 / (1 + np.exp(-outputs(nodes, pset)))


def handing_out(*trees):
    remaining = list(trees)
    return lambda pset, type_: remaining.pop(0)


def is_well_typed(tree, pset):
    slots = [pset.ret]
    for node in tree:
        if not issubclass(node.ret, slots.pop()):
            return False
        slots.extend(reversed(getattr(node, "args", [])))
    return not slots


def test_mutant_has_the_value_of_its_formula(pset):
    ops = semantic_primitives(pset)
    for _ in range(20):
        parent, first, second = (grow(pset) for _ in range(3))
        tree = gp.PrimitiveTree(parent)
        (child,) = mutGeometricSemantic(tree, handing_out(first, second), ops=ops, step=0.3)
        expected = outputs(parent, pset) + 0.3 * (squashed(first, pset) - squashed(second, pset))
        assert child is tree
        np.testing.assert_allclose(outputs(child, pset), expected, atol=1e-12)


def test_both_children_have_the_values_of_their_formulas(pset):
    ops = semantic_primitives(pset)
    for _ in range(20):
        first, second, mask = (grow(pset) for _ in range(3))
        children = cxGeometricSemantic(
            gp.PrimitiveTree(first), gp.PrimitiveTree(second), handing_out(mask), pset, ops=ops
        )
        share = squashed(mask, pset)
        for child, own, other in zip(children, (first, second), (second, first), strict=True):
            expected = share * outputs(own, pset) + (1 - share) * outputs(other, pset)
            np.testing.assert_allclose(outputs(child, pset), expected, atol=1e-12)


def test_mixed_lineages_stay_well_typed(pset):
    ops = semantic_primitives(pset)
    trees = [gp.PrimitiveTree(grow(pset)) for _ in range(2)]
    cxGeometricSemantic(*trees, grow, ops=ops)
    for _ in range(50):
        mutMix(trees[0], grow, ops=ops)
        assert is_well_typed(trees[0], pset)
    assert is_well_typed(trees[1], pset)


def lineage(pset, copy_up_to, mutate):
    random.seed(3)
    ops = semantic_primitives(pset, copy_up_to=copy_up_to)
    trees = [gp.PrimitiveTree(grow(pset)) for _ in range(2)]
    for _ in range(4):
        cxGeometricSemantic(*trees, grow, ops=ops)
        for _ in range(10):
            mutate(random.choice(trees), ops)
    return trees


@pytest.mark.parametrize("copy_up_to", [0, 100])
@pytest.mark.parametrize("options", [{"gsgp_share": 1}, {}, {"gsgp_share": 0.8, "deflate": 0.5}])
def test_referring_to_parents_gives_the_trees_that_copying_gives(pset, copy_up_to, options):
    def mutate(tree, ops):
        mutMix(tree, grow, ops=ops, **options)

    copied, referring = lineage(pset, math.inf, mutate), lineage(pset, copy_up_to, mutate)
    assert list(map(str, referring)) == list(map(str, copied))
    assert list(map(tree_size, referring)) == list(map(len, copied))
    assert sum(map(len, referring)) < sum(map(len, copied))


def test_the_subtree_mutation_of_mix_is_deaps_draw_for_draw(pset):
    def deaps(tree, _):
        random.random()
        gp.mutUniform(tree, grow, pset)

    ours = lineage(pset, 0, lambda tree, ops: mutMix(tree, grow, ops=ops, gsgp_share=0))
    assert list(map(str, ours)) == list(map(str, lineage(pset, math.inf, deaps)))


def test_by_default_a_thousand_crossovers_copy_only_small_parents(pset):
    ops = semantic_primitives(pset)
    trees = [gp.PrimitiveTree(grow(pset)) for _ in range(2)]
    for _ in range(1000):
        cxGeometricSemantic(*trees, grow, ops=ops)
        assert len(trees[0]) < 10_100
    assert tree_size(trees[0]) > 2**1000
    with pytest.raises(ValueError, match="too many to write out"):
        str(trees[0])


@pytest.mark.parametrize("copy_up_to", [0, 20, math.inf])
def test_deflation_removes_any_one_term_and_never_the_first_tree(pset, copy_up_to):
    ops = semantic_primitives(pset, copy_up_to=copy_up_to)
    start, steps = grow(pset), (1, 2, 4, 8)
    parent = gp.PrimitiveTree(start)
    for step in steps:  # each term is exactly its step
        mutGeometricSemantic(
            parent, handing_out([ops.constant(800)], [ops.constant(-800)]), ops=ops, step=step
        )
    losses = []
    for _ in range(200):
        (child,) = mutDeflate(gp.PrimitiveTree(parent))
        assert tree_size(child) == tree_size(parent) - 8
        losses.append(round((outputs(parent, pset) - outputs(child, pset))[0]))
    assert set(losses) == set(steps)
    assert min(map(losses.count, steps)) > 30
    for _ in range(6):
        mutDeflate(parent)
    assert str(parent) == str(gp.PrimitiveTree(start))


@pytest.mark.parametrize("copy_up_to", [0, math.inf])
def test_deflation_stops_at_a_crossover(pset, copy_up_to):
    ops = semantic_primitives(pset, copy_up_to=copy_up_to)
    parents = [mutGeometricSemantic(gp.PrimitiveTree(grow(pset)), grow, ops=ops)[0] for _ in "ab"]
    child, _ = cxGeometricSemantic(*parents, grow, ops=ops)
    crossed = str(child)
    mutDeflate(*mutDeflate(*mutGeometricSemantic(child, grow, ops=ops)))
    assert str(child) == crossed


def test_mix_deflates_as_often_as_asked_and_inflates_a_tree_without_terms(pset):
    mutate = partial(mutMix, expr=grow, ops=semantic_primitives(pset), gsgp_share=1)
    (parent,) = mutate(gp.PrimitiveTree(grow(pset)), deflate=1)
    assert parent.root.name == "gs_add"
    mutants = [mutate(gp.PrimitiveTree(parent), deflate=0.7)[0] for _ in range(600)]
    assert np.mean([len(tree) < len(parent) for tree in mutants]) == pytest.approx(0.7, abs=0.06)


def test_random_trees_do_not_change(pset):
    before = [str(gp.PrimitiveTree(grow(pset))) for _ in range(30)]
    assert semantic_primitives(pset) == semantic_primitives(pset)
    random.seed(1)
    assert [str(gp.PrimitiveTree(grow(pset))) for _ in range(30)] == before


def test_a_pickled_set_still_knows_the_nodes():
    pset = gp.PrimitiveSet("main", 1)
    semantic_primitives(pset)
    ops = semantic_primitives(pickle.loads(pickle.dumps(pset)))
    assert gp.compile("gs_mul(3.0, gs_logistic(ARG0))", ops.pset)(0.0) == 1.5


def test_steps_are_drawn_from_the_range(pset):
    ops = semantic_primitives(pset)
    leaf = [ops.constant(0)]
    steps = [
        mutGeometricSemantic(gp.PrimitiveTree(leaf), grow, ops=ops, step=(2, 3))[0][3].value
        for _ in range(100)
    ]
    assert 2 <= min(steps) < 2.1
    assert 2.9 < max(steps) <= 3


@pytest.mark.parametrize("share", [0, 0.25, 0.75, 1])
def test_mix_is_semantic_as_often_as_asked(pset, share):
    ops = semantic_primitives(pset)
    mutants = [
        mutMix(gp.PrimitiveTree(grow(pset)), grow, ops=ops, gsgp_share=share)[0] for _ in range(600)
    ]
    semantic = np.mean([tree.root.name == "gs_add" for tree in mutants])
    assert semantic == pytest.approx(share, abs=0.06 if 0 < share < 1 else 0)


def test_noisy_terminals_stay_out_of_crossover_masks():
    random.seed(2)
    pset = misleading_set()
    pset.addTerminal(0.0, name="noise")
    pset.noisy_terminals = {"noise"}
    ops = semantic_primitives(pset)
    for _ in range(40):
        parents = [gp.PrimitiveTree([pset.mapping["noise"]]) for _ in range(2)]
        for child in cxGeometricSemantic(*parents, grow, ops=ops):
            assert str(child).count("noise") == 2


@pytest.mark.filterwarnings("error")
def test_logistic_takes_extremes_and_keeps_floats_plain():
    extremes = np.array([-math.inf, -1e300, 0, 1e300, math.inf])
    np.testing.assert_allclose(logistic(extremes), [0, 0, 0.5, 1, 1], atol=1e-300)
    with np.errstate(over="raise"):
        singles = logistic(np.array([-1e30, -200, 0, 200], np.float32))
    np.testing.assert_allclose(singles, [0, 0, 0.5, 1], atol=1e-30)
    assert type(logistic(1.0)) is float


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"gsgp_share": 50}, ValueError, "pass 0.25"),
        ({"gsgp_share": 1, "step": 0}, ValueError, "step must be"),
        ({"gsgp_share": 1, "step": (2, 1)}, ValueError, "step must be"),
        ({"gsgp_share": 1, "step": math.nan}, ValueError, "step must be"),
        ({"deflate": 70}, ValueError, "deflate must be from 0 to 1"),
        ({"ops": None}, TypeError, r"semantic_primitives\(pset\)"),
        ({"individual": [[]]}, TypeError, "list of trees"),
    ],
)
def test_bad_arguments_are_explained(options, error, message):
    pset = misleading_set()
    arguments = {"individual": gp.PrimitiveTree(grow(pset)), "ops": semantic_primitives(pset)}
    with pytest.raises(error, match=message):
        mutMix(expr=grow, **arguments | options)


def test_sets_that_cannot_work_are_refused():
    with pytest.raises(TypeError, match="returns bool"):
        semantic_primitives(gp.PrimitiveSetTyped("main", [float], bool))
    pset = gp.PrimitiveSet("main", 1)
    with pytest.raises(ValueError, match="copy_up_to must be"):
        semantic_primitives(pset, copy_up_to=-1)
    pset.addPrimitive(max, 2, name="gs_add")
    with pytest.raises(ValueError, match="'gs_add' is reserved"):
        semantic_primitives(pset)


@pytest.mark.parametrize("vary", [mutGeometricSemantic, mutMix, cxGeometricSemantic])
def test_random_trees_come_from_the_set_that_is_given(vary):
    pset, other = misleading_set(), gp.PrimitiveSet("other", 1, prefix="other")
    parents = [gp.PrimitiveTree(grow(pset)) for _ in range(1 + (vary is cxGeometricSemantic))]
    options = {"gsgp_share": 1} if vary is mutMix else {}
    leaf = partial(gp.genFull, min_=0, max_=0)
    child = vary(*parents, leaf, other, ops=semantic_primitives(pset), **options)[0]
    assert "gs_logistic(other0)" in str(child)
    assert "gs_sub(" in str(child)  # saved trees hold these names


def test_a_noisy_terminal_in_the_mask_may_give_way_to_a_drawn_constant():
    pset = gp.PrimitiveSet("main", 0)
    pset.addTerminal(random.random, name="R")
    pset.addEphemeralConstant("seven", partial(int, 7))
    pset.noisy_terminals = {"R"}
    noise = [pset.mapping["R"]]
    parents = gp.PrimitiveTree(noise), gp.PrimitiveTree(noise)
    child, _ = cxGeometricSemantic(*parents, lambda **_: noise, ops=semantic_primitives(pset))
    assert str(child).count("gs_logistic(7)") == 2
