import pytest

from tests.support import MIXED, fly, script_toolbox, squared_error, summary


def watched_toolbox(calls):
    toolbox = script_toolbox()
    toolbox.register(
        "map", lambda function, trees: calls.append(len(trees)) or map(function, trees)
    )
    return toolbox


@pytest.mark.parametrize("population", [100, 1000])
def test_a_large_batch_makes_no_more_calls_than_a_generational_algorithm(population):
    calls = []
    fly(watched_toolbox(calls), 3, n=population, batch_size=1000)
    assert calls[:4] == [population, 1000, 1000, 1000]
    assert sum(calls[4:]) <= 8  # the answer may be scored again


def test_a_large_batch_keeps_the_gain_that_moving_every_member_loses():
    def error(seed, **options):
        toolbox = script_toolbox(lambda tree: (squared_error(tree)[0] + len(tree) * 1e-6,))
        return fly(toolbox, 6, n=200, seed=seed, **options)[0][0].fitness.values[0]

    wins = [error(seed, batch_size=200) < error(seed, swarm_size="all") for seed in range(7)]
    assert sum(wins) >= 5


def test_a_run_that_ends_inside_a_batch_resumes_as_an_unbroken_one(tmp_path):
    def run(budget, **options):
        return fly(script_toolbox(), None, max_evaluations=budget, batch_size=200, **options)[0]

    saved = {"checkpoint": tmp_path / "run.json", "pset": MIXED}
    run(333, **saved)
    assert summary(run(700, **saved)) == summary(run(700))
