import numpy as np
import pandas as pd
import pytest

from deap_gpso import parse_tree
from deap_gpso.problems import Regression

FRAME = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": [9.0, 2, 7, 1]})
Y = FRAME["a"] - FRAME["b"]


def test_held_out_columns_are_matched_by_name():
    problem = Regression(FRAME, Y, test=(FRAME[["b", "a"]], Y))
    tree = parse_tree("sub(x0, x1)", problem.pset)
    assert problem.measures(tree)["test_r2"] == pytest.approx(1)
    assert problem.predict(tree, FRAME[["b", "a"]]) == pytest.approx([-8, 0, -4, 3])
    with pytest.raises(ValueError, match=r"\['b'\] are missing"):
        Regression(FRAME, Y, test=(FRAME.rename(columns={"b": "c"}), Y))


def test_a_masked_cell_is_refused_by_its_place():
    with pytest.raises(ValueError, match="in y, got a masked value in row 2"):
        Regression(FRAME, np.ma.masked_equal([1, 2, -9999, 4], -9999))
    with pytest.raises(ValueError, match="column 1 of X, got a masked value in row 2"):
        Regression(np.ma.masked_equal(FRAME.to_numpy(), 7), Y)
    assert Regression(FRAME, np.ma.masked_equal(Y, -9999)).target.tolist() == Y.tolist()
