import multiprocessing
import os
import signal

import pytest
from deap import tools
from distributed import Client, LocalCluster

from deap_gpso import DaskMap
from deap_gpso.problems import SantaFeAnt, Sextic
from tests.runs.resumable import lambda_pset
from tests.support import fly, script_toolbox, squared_error, summary


def outcome(toolbox, mapper=map, **options):
    stats = tools.Statistics(lambda individual: individual.fitness.values)
    stats.register("best", min)
    toolbox.register("map", mapper)
    population, log = fly(toolbox, 4, stats=stats, **options)
    return summary(population), list(log)


def divide_by_zero(individual):
    return (1 / 0,)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(("start", "workers"), [("fork", 1), ("fork", 2), ("spawn", 2)])
def test_a_process_pool_gives_the_serial_result(start, workers):
    with multiprocessing.get_context(start).Pool(workers) as pool:
        for make in (script_toolbox, SantaFeAnt().toolbox, Sextic(seed=1).toolbox):
            assert outcome(make(), pool.map) == outcome(make())
        with pytest.raises(ZeroDivisionError) as caught:
            outcome(script_toolbox(divide_by_zero), pool.map)
    assert "While evaluating the tree" in caught.value.__notes__[0]


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def test_dask_gives_the_serial_result_even_with_lambdas(client):
    toolbox = script_toolbox(lambda individual: (abs(len(str(individual)) - 99),), lambda_pset())
    assert outcome(toolbox, DaskMap(client)) == outcome(toolbox)


def test_dask_maps_like_map(client):
    assert DaskMap(client, batch_size=2)(pow, range(5), iter([2] * 9)) == [0, 1, 4, 9, 16]
    assert DaskMap(client)(abs, []) == []
    with pytest.raises(TypeError, match="Client"):
        DaskMap("127.0.0.1:8786")


def test_an_error_on_a_worker_names_its_tree(client):
    with pytest.raises(ZeroDivisionError) as caught:
        outcome(script_toolbox(divide_by_zero), DaskMap(client))
    assert "While evaluating the tree" in caught.value.__notes__[0]


def test_a_worker_killed_in_mid_batch_changes_nothing(client, tmp_path):
    trigger, parent = tmp_path / "trigger", os.getpid()

    def evaluate(individual):
        try:
            trigger.unlink()
        except FileNotFoundError:
            return squared_error(individual)
        assert os.getpid() != parent
        os.kill(os.getpid(), signal.SIGKILL)

    def arm(_swarm, log):
        if len(log) == 2:
            trigger.touch()

    assert outcome(script_toolbox(evaluate), DaskMap(client), callback=arm) == outcome(
        script_toolbox()
    )
    assert not trigger.exists()
