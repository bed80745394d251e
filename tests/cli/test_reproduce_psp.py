import pandas as pd
import pytest

from deap_gpso.cli import main
from deap_gpso.experiments.papers.psp import beside_the_paper


def test_a_shrunk_study_writes_its_tables_and_pictures_and_refuses_another_budget(tmp_path, capsys):
    command = ["reproduce", "psp", "--out", str(tmp_path), "--runs", "1", "--full"]
    assert main([*command, "--evaluations", "20"]) == 0
    assert "paper_mean" in capsys.readouterr().out
    rows = {
        name: len(pd.read_csv(tmp_path / f"{name}.csv"))
        for name in ("results", "sweep-gpso", "sweep-crowding")
    }
    assert rows == {"results": 16, "sweep-gpso": 2 * 3 * 21, "sweep-crowding": 2 * 3 * 12}
    assert len(list(tmp_path.glob("*.png"))) == 4
    assert main([*command, "--evaluations", "21"]) == 2
    assert "other settings" in capsys.readouterr().err


def test_results_are_judged_by_welch_s_test():
    summary = pd.DataFrame(
        {"problem": "ant", "method": ["Initialisation search", "GPSO, subtree"]}
        | {"mean": [60.7, 77.9], "sd": 6.6, "runs": 100}
    )
    table = beside_the_paper(summary)
    # t = 3 / (6.6 × √(2 / 100)) = 3.214 on 198 degrees of freedom, though within half an sd
    assert table["p_adjusted"].tolist() == pytest.approx([2 * 0.00153, 1], rel=0.01)
    assert table["differs"].tolist() == [True, False]
