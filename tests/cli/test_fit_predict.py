import csv
import io
import json
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from deap_gpso import cli
from deap_gpso.estimator import SwarmRegressor, progress

MODEL = Path(__file__).parents[1] / "estimator" / "model-v1.json"  # 2·√length + 0.5 for oak
RNG = np.random.default_rng(0)
RODS = pd.DataFrame({"length": RNG.uniform(1, 5, 40).round(2), "wood": ["oak", "elm"] * 20})
RODS["load"] = (3 * RODS["length"] + 7 * (RODS["wood"] == "oak")).round(2)
FIT = ["fit", "rods.csv", "--target", "load", "--evaluations", "3000"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RODS.to_csv("rods.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")


def run(capsys, *arguments, status=0):
    assert cli.main(list(map(str, arguments))) == status
    return capsys.readouterr()


def test_two_commands_go_from_a_spreadsheet_to_predictions_and_latex(capsys):
    printed = run(capsys, *FIT, "--save", "model.json", "--plot", "fit.png").out
    (chosen,) = [line for line in printed.splitlines() if line.startswith("*")]
    assert "3*length" in chosen
    assert "linear model" in printed
    assert "is 1 where wood is" in printed
    assert r"\text{length}" in printed.split("LaTeX: ")[1]
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")
    Path("new.csv").write_text("Wood,note,length\noak,,10\nelm,a,0.5\n")
    predicted = pd.read_csv(io.StringIO(run(capsys, "predict", "model.json", "new.csv").out))
    assert list(predicted) == ["Wood", "note", "length", "predicted_load"]
    assert predicted["predicted_load"].tolist() == pytest.approx([37, 1.5])


def test_held_out_rows_are_not_fitted_and_the_linear_model_is_measured_on_them(capsys):
    RODS.assign(load=RODS["length"] ** 2).to_csv("rods.csv", index=False)
    result = json.loads(run(capsys, *FIT, "--json", "--ignore", "wood").out)
    assert (result["formula"], result["rows"], result["held_out_rows"]) == ("length**2", 32, 8)
    assert result["held_out_error"] == pytest.approx(0, abs=1e-9)
    assert 0.5 < result["linear"]["held_out_error"] < 2  # a line misses by 1.2 on average
    assert result["linear"]["held_out_error"] != result["linear"]["error"]


def test_whatever_is_left_out_is_reported(capsys):
    table = RODS.assign(
        sample=[f"S{row}" for row in range(40)], id=range(40), day="2024-03-01", note=None
    )
    table.loc[[2, 5], "length"] = np.nan
    table.to_csv("rods.csv", index=False)
    out, err = run(capsys, *FIT, "--json", "--holdout", "0")
    result = json.loads(out)
    assert (result["columns"], result["rows"]) == (["length", "wood"], 38)
    assert result["held_out_error"] is None
    for note in ("lines 4, 7: 'length'", "'sample'", "'id'", "'day' holds dates", "'note'"):
        assert note in err


def test_a_note_is_given_once(capsys):
    RODS.replace({"wood": {"elm": "Oak"}}).to_csv("rods.csv", index=False)
    assert run(capsys, *FIT, "--evaluations", "100").err.count("'Oak' and 'oak'") == 1


def test_weights_and_numbered_categories(capsys):
    table = RODS.assign(wood=RODS["wood"].map({"oak": 3, "elm": 8}), trust=1)
    table.loc[:4, ["load", "trust"]] = [1000, 0]
    table.to_csv("rods.csv", index=False)
    options = "--weights", "trust", "--category", "wood", "--functions", "sub", "--json"
    result = json.loads(run(capsys, *FIT, *options, "--loss", "squared").out)
    assert "wood_" in result["formula"]
    assert result["error"] == pytest.approx(0, abs=1e-9)


def test_a_category_of_one_row_is_never_held_out(capsys):
    woods = [f"wood {row}" if row < 12 else "oak" for row in range(40)]
    RODS.assign(wood=woods).to_csv("rods.csv", index=False)
    run(capsys, *FIT, "--holdout", "0.5", "--evaluations", "100", "--save", "model.json")
    assert len(json.loads(Path("model.json").read_text())["categories"][1]) == 13


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--target", "laod"], "Did you mean 'load'"),
        (["--target", "wood"], "'oak' in line 2"),
        (["--ignore", "length,wood"], "no column left"),
        (["--save", "rods.csv"], "would replace"),
        (["--save", "rods.csv/model.json"], "Cannot write"),
        (["--plot", "rods.csv/fit.png"], "Cannot write"),
        (["--plot", "fit.doc"], "--plot"),
    ],
)
def test_a_mistake_is_named_before_the_search(capsys, monkeypatch, options, cause):
    monkeypatch.delattr(SwarmRegressor, "fit")
    assert cause in run(capsys, *FIT, *options, status=2).err


def test_ctrl_c_or_sigterm_prints_and_saves_the_formulas_so_far(capsys, monkeypatch):
    presses = [KeyboardInterrupt]

    def show(self, fit, last):
        if len(fit.front) > 1 and presses:
            assert callable(signal.getsignal(signal.SIGTERM))
            raise presses.pop()

    monkeypatch.setattr(progress.Progress, "show", show)
    printed = run(capsys, *FIT, "--save", "model.json", status=130).out
    assert f"load = {SwarmRegressor.load('model.json').formula_}" in printed


def test_a_row_that_cannot_be_predicted_keeps_its_place(capsys):
    Path("new.csv").write_text("code;length (m);wood\n007;4;oak\n8;;elm\n9;2,25;yew\n10;2,25;elm\n")
    err = run(capsys, "predict", MODEL, "new.csv", "--output", "out.csv").err
    rows = ["007,4,oak,4.5", "8,,elm,", "9,2.25,yew,", "10,2.25,elm,3"]
    assert Path("out.csv").read_text().splitlines()[1:] == rows
    assert "line 3: 'length (m)'" in err
    assert "line 4: 'wood' holds ['yew']" in err


def test_a_missing_column_is_named(capsys):
    assert "no column 'length (m)'" in run(capsys, "predict", MODEL, "rods.csv", status=2).err


def test_no_text_becomes_a_spreadsheet_formula(capsys):
    cells = ["=1+1", "+A1", "-A1", "@SUM(A1)", "a;=1+1", "-5", "plain"]
    pd.DataFrame({"=cmd": cells, "length (m)": 1, "wood": "oak"}).to_csv("new.csv", index=False)
    written = [
        row[0] for row in csv.reader(io.StringIO(run(capsys, "predict", MODEL, "new.csv").out))
    ]
    assert written == ["'=cmd", "'=1+1", "'+A1", "'-A1", "'@SUM(A1)", "a;'=1+1", "-5", "plain"]
