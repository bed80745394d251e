import pandas as pd
import pytest

from deap_gpso.cli import main
from deap_gpso.experiments import GPSO, load_results, run_study
from deap_gpso.experiments.papers.vector_fields import (
    RIVALS,
    StandardPSO,
    TunedPSO,
    run_vector_field_study,
)
from deap_gpso.problems import SantaFeAnt
from deap_gpso.vectorfield import RuleProblem, VectorField
from deap_gpso.vectorfield.rules import flight_sets


@pytest.fixture(autouse=True)
def few_unseen_cases(monkeypatch):
    monkeypatch.setattr(flight_sets, "UNSEEN_OPTIMA", 1)


def test_the_command_covers_every_cell_on_shared_cases_and_resumes(tmp_path, capsys):
    options = ["--out", str(tmp_path), "--runs", "1", "--evaluations", "3"]
    assert main(["reproduce", "vector-field", *options]) == 0
    runs = load_results(tmp_path / "runs.jsonl")
    assert runs.groupby("problem").size().to_dict() == {
        **dict.fromkeys(["none", "cross", "rotation", "sheared", "wave"], 9),
        "tornado": 15,
    }
    assert (runs.groupby("problem")["standard_fitness"].nunique() == 1).all()

    cell = runs.set_index(["problem", "method"]).loc["wave", "MIX-25"]
    summary = pd.read_csv(tmp_path / "summary.csv", index_col=["column", "problem", "method"])
    median = summary.loc[("test_error", "wave", "MIX-25"), "median"]
    assert median == pytest.approx(cell["test_error"])
    assert f"{median:.3g}" in capsys.readouterr().out.partition("unseen cases")[2]
    pictures = {path.stem for path in tmp_path.glob("*.png")}
    assert pictures == {"fitness", "test_error", "size", "edda"}

    again = run_vector_field_study(tmp_path, runs=1, evaluations=3)
    assert sorted(again["seconds"]) == sorted(runs["seconds"])


def test_tuning_beats_the_standard_coefficients_within_the_budget():
    task = RuleProblem(VectorField.named("cross"), optima=4, runs=1)
    methods = {"standard": StandardPSO(), "tuned": TunedPSO()}
    runs = run_study({"cross": task}, methods, evaluations=200, seeds=1).set_index("method")
    assert runs["evaluations"].tolist() == [1, 200]
    assert runs["fitness"]["standard"] == task.evaluate(task.standard_rule())[0]
    assert runs["fitness"]["tuned"] < runs["fitness"]["standard"]


def test_the_studys_swarm_goes_by_fitness_alone():
    by_key = GPSO(options={"key": lambda individual: individual.fitness.wvalues})
    methods = {"study": RIVALS["GPSO"], "by key": by_key, "default": GPSO()}
    study, by_key, default = run_study({"ant": SantaFeAnt}, methods, evaluations=2000, seeds=1)[
        "best"
    ]
    assert study == by_key != default
