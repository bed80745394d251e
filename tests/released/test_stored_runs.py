"""Checkpoints of 0.2.0 open whole and go on. Never regenerate the files that these read."""

import json
import shutil
from pathlib import Path

import pytest

from tests.released.stored_runs import STOPS, error, run, shift_in
from tests.support import summary

FOLDER = Path(__file__).with_name("checkpoints-v2")
RESULTS = json.loads((FOLDER / "results.json").read_text())


def as_json(individuals):
    return json.loads(json.dumps(summary(individuals)))


@pytest.mark.parametrize("name", RESULTS)
def test_a_finished_run_gives_what_it_gave(name, tmp_path):
    path, expected = shutil.copy(FOLDER / f"{name}.json", tmp_path), RESULTS[name]
    population, fame, log = run(name, path, STOPS[name], gen=(STOPS[name] - 1) // 12)
    assert log.select("nevals") == expected["nevals"]
    assert len(log.chapters["size"]) == len(log)
    if name == "noise":  # another of its trees may lead, since the race has other rules now
        assert expected["population"][0] in as_json(population)
        return
    assert as_json(population)[0] == as_json(fame)[0] == expected["population"][0]
    assert {text for text, _ in as_json(population)} == {text for text, _ in expected["population"]}
    if name != "cases":  # whose hall of fame now follows the total
        assert [fit for _, fit in as_json(fame)] == [fit for _, fit in expected["halloffame"]]


@pytest.mark.parametrize("name", STOPS)
def test_a_run_goes_on_and_can_be_saved_again(name, tmp_path):
    path = shutil.copy(FOLDER / f"{name}.json", tmp_path)
    run(name, path, 420, gen=STOPS[name] // 12)
    population, _, log = run(name, path, 480, gen=35)
    assert log.select("nevals") == [12] * 40
    answer = population[0]
    claim = sum(answer.fitness.values) if name == "cases" else answer.fitness.values[0]
    if name == "rotating":
        truths = [error(answer, shift_in(name, gen)) for gen in range(40)]
        assert min(truths) < claim < max(truths)
    else:
        truth = error(answer, shift_in(name, 39))
        assert claim == pytest.approx(truth, abs=0.2 if name == "noise" else 1e-12)
