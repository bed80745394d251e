import copy
import multiprocessing
import os
import random
import signal
import time

import numpy as np
import pytest
from deap import tools
from distributed import Client, LocalCluster, get_worker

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


def test_many_batches_leave_the_random_generator_alone_after_the_call_too(client):
    state = random.getstate()
    for _ in range(3):
        DaskMap(client, batch_size=1)(abs, range(40))
        time.sleep(0.1)  # Dask now releases the batches
    assert random.getstate() == state


def test_an_adaptive_cluster_grows():
    def slow(_):
        time.sleep(0.05)
        return get_worker().address

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        mapper = DaskMap(client)
        mapper(slow, range(2))
        cluster.adapt(minimum=1, maximum=4, interval="50ms", target_duration="200ms")
        assert len(set(mapper(slow, range(120)))) == 4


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


class Lookup:
    """An evaluator with 50 MB of data."""

    def __init__(self, value):
        self.data, self.offset = np.full(50 * 2**20 // 8, value), 0

    def __call__(self, index):
        return self.data[index] + self.offset


def test_large_data_travel_once_and_again_when_they_change(client, monkeypatch):
    sent, run = [], client.run

    def spy(function, owner, parts, workers, **options):
        sent.extend(workers * sum(len(part) > 10**7 for part in parts.values()))
        return run(function, owner, parts, workers=workers, **options)

    monkeypatch.setattr(client, "run", spy)
    mapper, lookup = DaskMap(client, batch_size=1), Lookup(1.0)
    for lookup.offset in (0, 0, 5):
        assert mapper(lookup, range(6)) == [1 + lookup.offset] * 6
    assert 0 < len(sent) == len(set(sent))
    lookup.data[3] = 2
    assert mapper(lookup, range(6)) == [6, 6, 6, 7, 6, 6]


def test_two_clients_keep_their_own_data_and_outlive_a_worker(client):
    with Client(client.scheduler.address, set_as_default=False) as other:
        pairs = [(DaskMap(client), Lookup(1.0)), (DaskMap(other), Lookup(2.0))]
        assert [mapper(lookup, [0, 1]) for mapper, lookup in pairs] == [[1, 1], [2, 2]]
        os.kill(client.run(os.getpid).popitem()[1], signal.SIGKILL)
        assert [mapper(lookup, [0, 1]) for mapper, lookup in pairs] == [[1, 1], [2, 2]]


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
def test_an_evaluator_s_own_generator_never_repeats_itself(client, make):
    rng, mapper, draws = make(0), DaskMap(client, batch_size=2), []
    for turn in (0, 0, 1):
        draws += mapper(lambda _, turn=turn: rng.random(), range(10))
    assert len(set(draws)) == 30


def test_a_generator_that_is_only_copied_gives_common_random_numbers(client):
    rng = np.random.default_rng(0)
    draws = DaskMap(client)(lambda _: copy.deepcopy(rng).random(), range(4))
    assert draws == [rng.random()] * 4
