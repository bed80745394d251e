"""The swarm's rules one at a time, on scripted scores."""

import operator
from copy import deepcopy
from functools import partial
from random import Random
from statistics import mean

import numpy as np
import pytest
from deap import creator, gp, tools

from deap_gpso import Swarm, cxWeightedHomologous, cxWeightedSubtree
from deap_gpso.operators.crossover import core_of
from deap_gpso.swarm.guidance import races
from deap_gpso.swarm.guidance.base import Point, map_points
from deap_gpso.swarm.guidance.ranked import Ranked
from deap_gpso.swarm.guidance.rescoring import FIRST_PROBE, MEMORY, PROBE_EVERY, Rescoring
from deap_gpso.swarm.guidance.restarts import Restarts
from deap_gpso.swarm.limits import HEIGHT, SIZE, TRY_BEYOND, Limits
from deap_gpso.swarm.seen import SeenTrees
from deap_gpso.swarm.topology import neighbourhoods
from deap_gpso.trees.layout import genome_of
from tests.support import MIXED, PLAIN, chain, script_toolbox, step, tree


def point(score, height=1, **fields):
    """Larger scores are better."""
    individual = creator.Minimal(chain("sin", height))
    individual.fitness.wvalues = (score,)
    return Point(individual, genome_of(individual), Ranked().rank(individual), **fields)


def scores(points):
    return [each.wvalues[0] for each in points]


def restarts_of(points, particles, *, enabled=False, smallest=False):
    guidance = Ranked()
    guidance.neighbourhoods, guidance.rng = [tuple(range(particles))] * particles, Random(0)
    restarts = Restarts(guidance, enabled, smallest)
    restarts.start(points)
    return restarts


def rescoring_of(*given, particles=3, moves=6, enabled=True):
    return Rescoring(restarts_of(list(map(point, given)), particles), enabled, deepcopy, moves)


def score_again(rescoring, points, change=0):
    rescoring.reobserve([(old, point(old.wvalues[0] + change)) for old in points])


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
    population = [creator.Minimal(tree("x")), point(1).individual, creator.Minimal(tree("y"))]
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
    restarts = restarts_of([point(1), point(0)], 1, enabled=True)
    assert not any(restarts.next_move() for _ in range(200))


def test_the_reach_of_soft_limits_is_restored_and_none_lifts_a_limit():
    swarm, toolbox = swarm_of(HEIGHT + 3)
    state = swarm.state() | {"reach": (40, 200)}
    step(swarm, toolbox)
    swarm.restore(state)
    assert swarm.state()["reach"] == (40, 200)
    assert Limits(0, None, None).allow(point(0, 2 * SIZE).genome)


def test_hard_limits_include_their_bounds():
    def allowed(limits):
        return [height for height in range(9) if limits.allow(point(0, height).genome, True)]

    assert allowed(Limits(2, 4, None)) == [2, 3, 4]
    assert allowed(Limits(0, None, 4)) == [0, 1, 2, 3]


def test_soft_limits_reach_as_far_as_the_largest_guide():
    for limits, most in ((Limits(0, "auto", None), HEIGHT), (Limits(0, None, "auto"), SIZE - 1)):
        for guide, reach in ((most + 5, most + 5), (1, most)):
            limits.follow([point(0, guide).genome])
            for test in (limits.allow, limits.within_reach):
                assert [test(point(0, reach + more).genome) for more in (0, 1)] == [True, False]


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


def test_the_core_is_found_through_registration_and_static_limits_only():
    limit = gp.staticLimit(len, 9)
    core, _ = core_of(cxWeightedSubtree)
    assert core_of(partial(cxWeightedSubtree, weight=0.3)) == (core, False)
    assert core_of(partial(limit(cxWeightedSubtree))) == (core, True)
    assert core_of(partial(cxWeightedSubtree, tree("x")))[0] is None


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
    heights = {len(part.nodes) - 1 for child in swarm.generate() for part in genome_of(child)}
    assert min(heights) < max(heights) == 5


def test_a_mutation_of_trees_is_applied_to_either_tree_of_a_list():
    toolbox = script_toolbox(lambda _: (0,))
    toolbox.register("mutate", gp.mutUniform, expr=lambda **_: tree("y"), pset=MIXED)
    population = [creator.Forest([tree("x"), tree("z")]) for _ in range(20)]
    swarm = Swarm(population, toolbox, inertia=1, **PLAIN | {"mutpb": 1})
    step(swarm, toolbox)
    assert {"".join(map(str, child)) for child in swarm.generate()} == {"yz", "xy"}


def test_a_state_of_seen_trees_does_not_grow_with_them():
    seen = SeenTrees([b"a"], [b"b"])
    state = seen.state()
    seen.add(b"c")
    assert state.fingerprints() == ([b"a"], [b"b"])


def test_a_guidances_state_is_a_copy_of_its_public_attributes():
    guidance = restarts_of([point(1)], 1).inner
    assert guidance.state().keys() == {"personal"}
    data = {"array": np.zeros(1), "set": set()}
    copied = map_points(data)
    data["array"][0] = 1
    data["set"].add(1)
    assert (copied["array"][0], copied["set"]) == (0, set())


def test_a_target_is_reached_by_an_equal_score_and_a_gain_needs_a_better_one():
    guidance = restarts_of([point(1), point(3)], 2).inner
    assert [guidance.reaches(point(score).individual, (-3,)) for score in (2, 3)] == [False, True]
    assert [guidance.is_gain(point(score)) for score in (2, 3, 4)] == [False, False, True]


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
    restarts = restarts_of([point(0, 3), point(0, 2)], 1, smallest=True)
    restarts.observe(0, point(0, 4))
    assert restarts.smallest == []
    for score, height, answer in [(1, 5, 5), (1, 3, 3), (1, 6, 3), (0, 1, 3), (2, 7, 7)]:
        restarts.observe(0, point(score, height))
        assert restarts.found()[0].individual.height == answer
    plain = restarts_of([point(0), point(1, 2)], 1)
    plain.observe(0, point(2, 3))
    plain.observe(0, point(2, 5))
    assert plain.found()[0].individual.height == 5


def test_a_start_that_is_behind_earns_half_the_time_of_its_last_gain():
    restarts = restarts_of([point(100), point(0)], 1, enabled=True)
    while not restarts.next_move():
        pass
    for move in range(2, 61):
        assert not restarts.next_move()
        restarts.observe(0, point(move))
    restarts.restore(restarts.state())
    restarts.observe(0, point(60))  # no gain
    assert [bool(restarts.next_move()) for _ in range(32)] == [False] * 31 + [True]


def test_probes_are_spaced_and_skip_an_answer_that_has_passed_one():
    rescoring = rescoring_of(1, 3, 2)
    assert rescoring.beside(3, FIRST_PROBE - 1, 0) == rescoring.beside(3, 10**6, None) == []
    assert rescoring.beside(3, FIRST_PROBE + PROBE_EVERY - 1, 1) == []
    for count in range(3):
        assert rescoring.beside(3, FIRST_PROBE + count * PROBE_EVERY - 1, 0) == []
        probe = rescoring.beside(3, FIRST_PROBE + count * PROBE_EVERY, 0)
        assert scores(probe) == [3]
        score_again(rescoring, probe)
    assert (rescoring.steady, rescoring.settled, rescoring.count) == (True, True, 3)
    assert rescoring.beside(3, 10**6, 1) == []
    assert [rescoring.can_afford_last_probe(spent) for spent in (403, 404)] == [False, True]
    rescoring.observer()(0, point(4))
    assert scores(rescoring.beside(3, 10**6, 1)) == [4]


def test_a_swarm_probes_beside_the_first_and_the_last_move_of_a_generation():
    swarm, toolbox = swarm_of(*[1] * 6, swarm_size=2, rescore=True, inertia=1)
    toolbox.register("evaluate", lambda _: (1,))

    def probes(evaluations):
        swarm.evaluations, before = evaluations, swarm.rescoring.probes
        assert len(step(swarm, toolbox)) == 2
        swarm.rescoring.task_race.finalists, swarm.rescoring.task_race.scores = [], []
        return swarm.rescoring.probes - before

    assert [probes(10**6) for _ in range(3)] == [1, 0, 1]
    due = FIRST_PROBE + 2 * PROBE_EVERY
    assert [probes(due), probes(due), probes(due + PROBE_EVERY)] == [1, 0, 0]  # one stays in hand


def changed_task(**options):
    """Every score has fallen by 10, and a probe has shown it."""
    rescoring = rescoring_of(1, 2, 3, 4, 5, 6, 7, particles=4, **options)
    score_again(rescoring, rescoring.probe(), -10)
    return rescoring


def test_a_probe_that_differs_has_the_bests_scored_again_before_any_move():
    rescoring = changed_task()
    assert (rescoring.steady, rescoring.settled) == (False, False)
    assert scores(rescoring.unsettled(2)) == scores(rescoring.urgent(2)) == [6, 5]
    rescoring.observer()(0, point(-1))
    assert scores(rescoring.found()) == [-1, -3]  # a run that ends here claims no old score
    assert scores(rescoring.inner.bests()) == [4, 5, 6, 7]
    score_again(rescoring, rescoring.urgent(9), -10)
    assert scores(rescoring.inner.bests()) == [-1, -5, -4, -3]
    assert (rescoring.tasks, rescoring.due, rescoring.fresh) == (1, [], [])
    assert [each.rescores for each in rescoring.inner.bests()] == [0, 1, 1, 1]
    assert [(each.stale, each.rank) for each in rescoring.inner.kept] == [(True, ())] * 3
    assert scores(rescoring.task_race.finalists) == [-3]


def test_a_refresh_takes_a_third_of_the_evaluations_and_its_trees_stand_in_for_the_rest():
    rescoring = changed_task(moves=1)
    assert scores(rescoring.urgent(9)) == [6]
    score_again(rescoring, rescoring.urgent(9), -10)
    assert scores(rescoring.inner.inner.personal) == [-3, -4, -4, -3]
    rescoring = changed_task(moves=30)
    score_again(rescoring, rescoring.urgent(9), -10)
    for moves, room in ((3, 4), (2, 2), (0, 1)):
        for _ in range(moves):
            rescoring.next_move()
        rescoring.announced = True
        assert len(rescoring.urgent(9)) == room
        score_again(rescoring, rescoring.urgent(9))
    assert rescoring.tasks == 4


@pytest.mark.parametrize(("change", "noisy"), [(0, False), (1, True)])
def test_a_third_score_tells_noise_from_change(change, noisy):
    rescoring = changed_task()
    score_again(rescoring, rescoring.urgent(9), -10)
    checks = rescoring.unsettled(9)
    assert scores(checks) == scores(rescoring.beside(9, 0, None)) == [-3, -4]
    score_again(rescoring, checks, change)
    assert (rescoring.noisy, rescoring.checks) == (noisy, [])
    rescoring.next_generation()
    assert bool(rescoring.urgent(9)) is not noisy  # a task that has changed may change again


def test_a_task_that_lasts_is_trusted_again():
    rescoring = changed_task()
    score_again(rescoring, rescoring.urgent(9), -10)
    rescoring.next_generation()
    score_again(rescoring, rescoring.urgent(9))
    rescoring.next_generation()
    assert (rescoring.steady, rescoring.tasks, rescoring.urgent(9)) == (True, 1, [])


def test_without_rescoring_an_announced_change_is_met_once():
    rescoring = rescoring_of(1, 2, 3, enabled=False)
    rescoring.announced = True
    score_again(rescoring, rescoring.urgent(9), -10)
    assert (scores(rescoring.found()), rescoring.settled) == ([-7, -8, -9], True)
    rescoring.next_generation()
    assert rescoring.urgent(9) == []


def noisy_best(values):
    """Give the one best each of the values in turn."""
    rescoring = rescoring_of(1000, particles=1)
    rescoring.noisy = True
    for value in values:
        rescoring.reobserve([(rescoring.inner.bests()[0], point(value))])
    return rescoring, rescoring.inner.bests()[0]


def test_fresh_scores_are_averaged_also_within_one_move():
    rescoring, best = noisy_best([1, 2, 6])
    assert (best.wvalues, best.rank, best.rescores) == ((3,), ((3,),), 3)
    rescoring.reobserve([(best, point(7)), (best, point(9))])
    assert scores(rescoring.inner.bests()) == [5]
    assert noisy_best([1, float("nan"), 4])[1].wvalues == (4,)
    assert noisy_best([0] * (MEMORY + 20) + [MEMORY])[1].wvalues == (1,)


@pytest.mark.parametrize(
    ("values", "announced"),
    [
        ([50, 52] * 25 + [52.5] * 7, False),
        ([50, 52] * 25 + [52.5] * 8, True),
        ([50, 52] * 25 + [60] * 7 + [52, 60], False),
        ([50, 52] * 10 + [60] * 8, False),  # too few scores show what is usual
        ([50, 52] * 16 + [60] * 8, True),
    ],
)
def test_under_noise_eight_surprises_in_a_row_mean_a_new_task(values, announced):
    assert noisy_best(values)[0].announced is announced


def test_under_noise_a_best_is_scored_again_the_less_the_better_it_is_known():
    rescoring, _ = noisy_best([1, 1, 1])
    rescoring.noise_race.finalists = [point(5, rescores=races.ENOUGH_SCORES)]
    counts = [scores(rescoring.beside(30, 0, None)).count(1) for _ in range(300)]
    assert mean(counts) == pytest.approx(1 / (1 + 3), abs=0.07)
    rescoring = rescoring_of(*range(30), particles=30)
    rescoring.noisy = True
    assert scores(rescoring.beside(30, 0, None)) == [*range(29, 14, -1)]  # half still move


def test_the_race_takes_a_third_of_a_move_until_there_is_an_answer_and_then_a_sixth():
    rescoring, _ = noisy_best([1] * 30)
    assert len(rescoring.beside(30, 0, None)) == len(rescoring.unsettled(10)) == 10
    rescoring.noise_race.finalists = [point(0, rescores=races.ENOUGH_SCORES)]
    assert scores(rescoring.beside(30, 0, None)) == [1, 1, 1, 0, 0]
    assert (scores(rescoring.found()), rescoring.settled) == ([0], True)
    rescoring.noise_race.finalists = [point(2, rescores=races.ENOUGH_SCORES)]
    assert scores(rescoring.found()) == [2, 1]


def test_with_a_new_task_each_generation_the_answer_claims_its_mean_until_a_task_lasts():
    rescoring = rescoring_of(0, particles=1)
    for score in (0, 4, 0, 4, 0):
        rescoring.announced = True
        rescoring.next_generation()
        rescoring.next_move()
        rescoring.reobserve([(old, point(score)) for old in rescoring.urgent(9)])
    assert scores(rescoring.found())[0] == 2  # the first score chose it, and does not count
    rescoring.next_generation()
    score_again(rescoring, rescoring.urgent(9))
    rescoring.next_generation()
    assert scores(rescoring.found()) == [0]


def test_a_challenger_needs_a_fresh_score_to_enter_and_enough_to_become_the_answer():
    race = races.NoiseRace()
    field = [point(9), point(3, rescores=1), point(2, rescores=1), point(1, rescores=1)]
    assert scores(race.entries(field, 3)) == [3, 3, 3]
    assert scores(race.entries([point(4, rescores=1)], 1)) == [3]
    for score, finalists in ((5, [5]), (4, [4, 5]), (6, [5, 6])):
        race.challenger = [point(score, rescores=races.ENOUGH_SCORES)]
        best = finalists[-1]
        assert scores(race.entries([*field, point(best, rescores=1)], 9)) == [best] * 2
        assert (scores(race.finalists), scores([race.answer()])) == (finalists, [best])
    race.challenger = [point(6, rescores=5)]
    assert scores(race.entries([point(7, rescores=1)], 2)) == [7, 6]


def task_race(*histories):
    """Each history holds a finalist's scores on the last tasks; its height is its number."""
    race = races.TaskRace(lambda old, values: point(values[0], old.individual.height))
    for ago in range(len(histories[0]), -1, -1):
        for number, history in enumerate(histories):
            if len(history) == ago:
                race.enter(point(99, number))
        if ago:
            heights = [each.individual.height for each in race.finalists]
            race.finalists = [point(histories[height][-ago], height) for height in heights]
            race.note_task()
    return race


def test_finalists_are_compared_on_the_tasks_that_they_share():
    # The newcomer met only hard tasks, and led by 1 on each. The last has met too few.
    answer = task_race([9, 9, 0, 4, 0, 4, 0, 6], [1, 5, 1, 5, 1, 7], [9, 9, 9]).answer()
    assert (answer.individual.height, answer.wvalues) == (1, (5,))
    assert task_race([0, 4, 0, 4], [-1, 3, -1, 3]).answer().wvalues == (2,)
    # A lead of 1.1 over four tasks counts for less than a lead of 1 over eight.
    assert task_race([0, 4] * 4, [1, 5] * 4, [1.1, 5.1] * 2).answer().individual.height == 1


def test_the_present_task_decides_if_tasks_are_few_drift_or_last():
    assert task_race([0, 4, 0]).answer() is None
    assert task_race([0, 1, 2, 3, 4]).answer() is None
    race = task_race([0, 4, 0, 4])
    race.forget_tasks()
    assert race.answer() is None


def test_a_finalist_leaves_when_it_fails_a_task_or_is_the_worst_of_a_full_field():
    def numbers(race):
        return [each.individual.height for each in race.finalists]

    assert numbers(task_race([1, 1], [1, float("nan")], [1, -float("inf")])) == [0]
    others = [[5, 5]] * (races.FINALISTS - 3)
    race = task_race([5, 5], [4, 4], *others, [0], [])  # one score does not condemn a tree
    race.enter(race.finalists[0])
    assert numbers(race) == [0, *range(2, races.FINALISTS + 1)]
    assert numbers(task_race(*[[]] * (races.FINALISTS + 1))) == [*range(1, races.FINALISTS + 1)]
    assert len(task_race([0] * 50).scores[0]) == races.REMEMBERED_TASKS
