"""The swarm's rules one at a time, on scripted scores."""

import operator
from functools import partial

import pytest
from deap import creator, gp, tools

from deap_gpso import Swarm, cxWeightedHomologous, cxWeightedSubtree
from deap_gpso.swarm.guidance.ranked import Ranked
from deap_gpso.swarm.limits import HEIGHT, SIZE, TRY_BEYOND
from deap_gpso.swarm.topology import neighbourhoods
from deap_gpso.trees.genome import genome_of
from tests.support import MIXED, PLAIN, chain, script_toolbox, step, tree


def swarm_of(*heights, toolbox=None, **options):
    toolbox = toolbox or script_toolbox(lambda individual: (individual.height,))
    population = [creator.Minimal(chain("sin", height)) for height in heights]
    swarm = Swarm(population, toolbox, **PLAIN | options)
    step(swarm, toolbox)
    return swarm, toolbox


def test_settings_name_all_that_a_checkpoint_compares():
    options = {"inertia": 0.5, "memory": 0.25, "sociality": 0.25, "mutpb": 0.5, "swarm_size": 2}
    options |= {"min_height": 1, "max_height": 1, "max_size": 2, "guidance": "ranked"}
    for topology, stored in (("ring", "ring"), ([[1], []], [(1, 0), (1,)])):
        swarm, _ = swarm_of(1, 1, 1, topology=topology, **options)
        assert swarm.settings.items() >= (PLAIN | options | {"topology": stored}).items()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_height": 2, "max_size": 2}, "No tree fits"),
        ({"min_height": -1}, "min_height"),
        ({"max_height": -1}, "max_height"),
        ({"inertia": 0.1, "memory": 0.1, "sociality": 0.1}, "sum to 1"),
        ({"swarm_size": 0}, "swarm_size"),
        ({"mutpb": 2}, "mutpb"),
        ({"key": 3}, "key"),
        ({"halloffame": 3}, "halloffame"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=f"(Expected.*|^){message}"):
        swarm_of(1, 2, **options)


def test_unique_needs_a_mutation_even_when_mutpb_is_0():
    toolbox = script_toolbox()
    toolbox.unregister("mutate")
    with pytest.raises(ValueError, match="no 'mutate'"):
        swarm_of(1, toolbox=toolbox, unique=True)


def test_the_initial_population_comes_whole_and_scores_that_it_had_are_not_counted():
    population = [creator.Minimal(tree(name)) for name in "xyz"]
    population[1].fitness.values = (1,)
    swarm = Swarm(population, script_toolbox(), **PLAIN)
    for individual in (trees := swarm.generate(limit=1)):
        individual.fitness.values = (0,)
    swarm.update(trees)
    assert (len(trees), swarm.evaluations) == (3, 2)


@pytest.mark.parametrize(
    ("size", "near"), [(9, {1, 2, 3, 6}), (18, {1, 5, 6, 12}), (21, {1, 5, 16, 20})]
)
def test_a_lattice_is_a_torus_up_to_twice_as_wide_as_high_and_twisted_beyond(size, near):
    assert set(neighbourhoods("lattice", size)[0]) == {0, *near}


def test_the_hall_of_fame_forgets_scores_only_when_the_task_has_changed():
    fame = tools.HallOfFame(3)
    swarm, toolbox = swarm_of(1, 2, halloffame=fame, inertia=1)
    step(swarm, toolbox, edit=[chain("sin", 5), chain("sin", 6)])
    assert [member.fitness.values for member in fame] == [(1,), (2,), (5,)]
    del swarm.population[0].fitness.values
    toolbox.register("evaluate", lambda individual: (10 + individual.height,))
    step(swarm, toolbox)
    assert [member.fitness.values for member in fame] == [(11,)]
    assert swarm.population[0] is not swarm.population[1]


@pytest.mark.parametrize(("max_size", "height"), [("auto", 2), (None, 4)])
def test_only_an_automatic_size_limit_prefers_the_smaller_of_equal_trees(max_size, height):
    toolbox = script_toolbox(lambda individual: (individual.height == 1,))
    swarm, _ = swarm_of(1, 4, 2, 3, toolbox=toolbox, max_size=max_size)
    assert swarm.best.height == height


def test_key_chooses_who_flies():
    swarm, _ = swarm_of(1, 3, 2, key=len, swarm_size=1)
    assert swarm.positions[0].height == swarm.best.height == 3


def test_trees_count_as_seen_until_the_task_changes():
    toolbox = script_toolbox(lambda _: (0,))
    toolbox.register("mutate", lambda _: (creator.Minimal(tree("y")),))
    swarm, _ = swarm_of(1, toolbox=toolbox, inertia=1, unique=True)
    for _ in range(2):
        assert str(step(swarm, toolbox, edit=[chain("sin", 1)])[0]) == "sin(x)"
    assert str(swarm.generate()[0]) == "y"
    swarm.restore(swarm.state())
    step(swarm, toolbox, edit=[chain("sin", 1)])
    del swarm.population[0].fitness.values
    step(swarm, toolbox)  # the best is scored again
    assert str(swarm.generate()[0]) == "sin(x)"


def test_a_refresh_uses_up_the_slots_of_a_move():
    swarm, toolbox = swarm_of(1, 2, 3, 4, 5, 6, rescore=False)
    del swarm.population[0].fitness.values
    swarm.notice_deletions()
    assert [len(step(swarm, toolbox)) for _ in range(3)] == [2, 4, 6]


def test_a_guidance_can_rule_out_restarts(monkeypatch):
    monkeypatch.setattr(Ranked, "restarts", False)
    swarm, toolbox = swarm_of(1, 2, swarm_size=1, inertia=1, restart=True)
    assert {step(swarm, toolbox)[0].height for _ in range(200)} == {1}


def mutants_that_pass(heights, start=(3,), **limits):
    """Return those of the heights that nearly every mutant may have."""
    passing = []
    for height in heights:
        toolbox = script_toolbox(lambda _: (0,))
        toolbox.register("mutate", lambda _, h=height: (creator.Minimal(chain("sin", h)),))
        swarm, _ = swarm_of(*start * 30, toolbox=toolbox, inertia=1, mutpb=1, **limits)
        passing += [height] * all(child.height == height for child in swarm.generate())
    return passing


def test_hard_limits_include_their_bounds_and_none_lifts_them():
    assert mutants_that_pass(range(9), min_height=2, max_height=4) == [2, 3, 4]
    assert mutants_that_pass(range(9), max_size=4) == [0, 1, 2, 3]
    assert mutants_that_pass([300], max_height=None, max_size=None) == [300]


@pytest.mark.parametrize(("lifted", "most"), [("max_size", HEIGHT), ("max_height", SIZE - 1)])
def test_soft_limits_reach_as_far_as_the_largest_guide(lifted, most):
    for guide, reach in ((most + 5, most + 5), (1, most)):
        assert mutants_that_pass([reach, reach + 1], (guide,), **{lifted: None}) == [reach]


@pytest.mark.parametrize("operator_name", ["mate", "mutate"])
def test_a_few_moves_try_a_tree_beyond_the_soft_limits_and_only_a_gain_stays(operator_name):
    tall = chain("sin", HEIGHT + 1)
    toolbox = script_toolbox(lambda individual: (individual.height,))
    toolbox.register(operator_name, lambda *_, **__: (creator.Minimal(tall),))
    swarm, _ = swarm_of(
        *[2] * 2000, toolbox=toolbox, swarm_size="all", mutpb=operator_name != "mate"
    )
    tried = sum(made.height > HEIGHT for made in step(swarm, toolbox))
    assert tried == pytest.approx(2000 * TRY_BEYOND, rel=0.25)
    assert max(position.height for position in swarm.positions) <= HEIGHT
    toolbox.register("evaluate", lambda individual: (-individual.height,))
    step(swarm, toolbox)
    assert swarm.best.height == HEIGHT + 1


def test_a_particle_beyond_the_limits_stays_if_its_guides_are_too():
    swarm, _ = swarm_of(5, 6, max_height=2, inertia=1, topology="global")
    assert [moved.height for moved in swarm.generate()] == [5, 6]


def test_a_crossover_makes_a_lone_terminal_only_where_min_height_allows_it():
    toolbox = script_toolbox(lambda _: (0,))
    toolbox.register("mate", lambda *_, weight: (creator.Minimal(tree("x")),))
    for min_height, height in (("auto", 3), (0, 0)):
        swarm, _ = swarm_of(3, toolbox=toolbox, min_height=min_height)
        assert swarm.generate()[0].height == height


def test_a_child_keeps_the_attributes_of_its_particle():
    swarm, _ = swarm_of(1, 2, sociality=1, topology="global")
    for name, position in zip("ab", swarm.positions, strict=True):
        position.name = name
    assert [child.name for child in swarm.generate()] == ["a", "b"]


def test_a_tree_that_was_seen_is_mutated_ten_times_at_most():
    toolbox, calls = script_toolbox(lambda _: (0,)), []
    toolbox.register("mutate", lambda individual: calls.append(1) or (individual,))
    swarm, _ = swarm_of(1, toolbox=toolbox, inertia=1, unique=True)
    swarm.generate()
    assert len(calls) == 10


@pytest.mark.parametrize("key", [len, operator.attrgetter("height"), lambda tree: len(tree)])
@pytest.mark.parametrize("name", ["mate", "mutate"])
def test_each_of_several_static_limits_holds_up_to_its_bound(key, name):
    toolbox = script_toolbox(lambda individual: (-key(individual),))
    toolbox.register("mate", partial(cxWeightedSubtree, weight=0.3))
    toolbox.register("mutate", lambda tree: (type(tree)([MIXED.mapping["sin"], *tree]),))
    toolbox.decorate(name, gp.staticLimit(key, 7), gp.staticLimit(len, 99))
    options = {"mutpb": 0} if name == "mate" else {"mutpb": 1, "inertia": 1}
    swarm, _ = swarm_of(*[3] * 30, toolbox=toolbox, **options)
    assert max(key(child) for _ in range(15) for child in step(swarm, toolbox)) == 7


def test_an_operator_that_is_registered_in_mid_run_is_used():
    swarm, toolbox = swarm_of(1, 2, mutpb=1)
    step(swarm, toolbox)
    toolbox.register("mutate", lambda _: (creator.Minimal(tree("y")),))
    assert set(map(str, swarm.generate())) == {"y"}


def test_the_core_swaps_single_nodes_too():
    toolbox = script_toolbox(lambda individual: (individual[0].name == "sin",))
    toolbox.register("mate", cxWeightedHomologous)
    population = [creator.Minimal(chain(name, 9)) for name in ("sin", "cos")]
    swarm = Swarm(population, toolbox, inertia=0.5, sociality=0.5, topology="global", **PLAIN)
    step(swarm, toolbox)
    assert {node.name for node in swarm.generate()[0][:-1]} == {"sin", "cos"}


@pytest.mark.parametrize("is_list", [False, True])
@pytest.mark.parametrize("mate", [cxWeightedSubtree, lambda *a, **k: cxWeightedSubtree(*a, **k)])
def test_a_static_limit_on_mate_rejects_only_the_children_that_break_it(mate, is_list):
    toolbox = script_toolbox(lambda _: (0,))
    toolbox.register("mate", mate)
    toolbox.decorate("mate", gp.staticLimit(operator.attrgetter("height"), 5))
    population = [
        creator.Forest([chain("sin", 5)] * 2) if is_list else creator.Minimal(chain("sin", 5))
        for _ in range(30)
    ]
    swarm = Swarm(population, toolbox, **PLAIN)
    step(swarm, toolbox)
    heights = {len(part.nodes) - 1 for child in swarm.generate() for part in genome_of(child).trees}
    assert min(heights) < max(heights) == 5


def test_a_mutation_of_trees_is_applied_to_either_tree_of_a_list():
    toolbox = script_toolbox(lambda _: (0,))
    toolbox.register("mutate", gp.mutUniform, expr=lambda **_: tree("y"), pset=MIXED)
    population = [creator.Forest([tree("x"), tree("z")]) for _ in range(20)]
    swarm = Swarm(population, toolbox, inertia=1, **PLAIN | {"mutpb": 1})
    step(swarm, toolbox)
    assert {"".join(map(str, child)) for child in swarm.generate()} == {"yz", "xy"}


def test_a_move_may_be_scored_in_parts_and_restored_half_way():
    swarm, toolbox = swarm_of(*range(1, 7), swarm_size=3, unique=True)
    assert (swarm.due, swarm.mid_generation) == (3, False)
    first = swarm.generate(limit=1)
    first[0].fitness.values = (9,)
    swarm.update(first)
    assert (swarm.due, swarm.mid_generation, swarm.evaluations) == (2, True, 7)
    state = swarm.state()
    rest = list(map(str, step(swarm, toolbox)))
    assert (len(rest), swarm.mid_generation) == (2, True)
    step(swarm, toolbox)
    assert not swarm.mid_generation
    swarm.restore(state)
    assert list(map(str, step(swarm, toolbox))) == rest == list(map(str, swarm.positions[1:]))
    assert (swarm.evaluations, len(step(swarm, toolbox))) == (9, 3)


def test_the_smallest_of_the_best_trees_is_the_answer_once_scores_differ():
    toolbox, scores = script_toolbox(lambda _: (next(scores),)), iter([0, 0, 0, -1, -1, -1, 0, -2])
    swarm, _ = swarm_of(3, 2, toolbox=toolbox, swarm_size=1)
    answers = []
    for height in (4, 5, 3, 6, 1, 7):
        step(swarm, toolbox, edit=[chain("sin", height)])
        answers.append(swarm.best.height)
    assert answers == [4, 5, 3, 3, 3, 7]


def test_a_batch_gives_each_particle_several_children():
    swarm, toolbox = swarm_of(1, 2, 3, 4, 5, 6, swarm_size=3, batch_size=8, inertia=1)
    heights = sorted(child.height for child in step(swarm, toolbox))
    assert len(heights) == 8
    assert all(heights.count(height) in (2, 3) for height in (1, 2, 3))
    assert not swarm.mid_generation
