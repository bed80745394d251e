"""How often a start with named parameters reaches a certified least-squares fit.

    python examples/benchmarks/own_models.py curves.csv --seeds 5

The CSV file has the columns file, accepted (a formula of x with each constant in brackets) and
certified_rss. Its tables lie in a folder of the same name, with the target in the last column. Each
constant becomes a name, so the fit gets no first guess. Standard errors are compared with those of
scipy's curve_fit, which starts at the fitted values.
"""

import argparse
import re
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from scipy.optimize import curve_fit

from deap_gpso.estimator import SwarmRegressor

REACHED = 1e-6  # the share by which a sum of squares may exceed the certified one


def with_names(accepted):
    names = {}
    return re.sub(
        r"\((-?[\d.]+(e-?\d+)?)\)",
        lambda match: names.setdefault(match[1], f"b{len(names) + 1}"),
        accepted,
    )


def measure(table, start, certified, seed, evaluations):
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    began = time.process_time()
    model = SwarmRegressor(start=start, max_evaluations=evaluations, random_state=seed).fit(X, y)
    seconds = time.process_time() - began
    (formula,) = [each for each in model.front_ if each.is_start]
    values, errors = formula.parameters.to_numpy().T
    function = sympy.lambdify(["x", *formula.parameters.index], sympy.parse_expr(start))
    # In units of the fitted values, so that its finite differences suit every parameter.
    x, ones = X["x"].to_numpy(), np.ones(len(values))
    _, covariance = curve_fit(lambda x, *shares: function(x, *(shares * values)), x, y, ones)
    return {
        "reached": len(y) * formula.error**2 <= certified * (1 + REACHED),
        "is the answer": formula is model.formula_,
        "error of errors": np.abs(errors / np.sqrt(np.diag(covariance) * values**2) - 1).max(),
        "CPU s": seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("curves", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=10)
    parser.add_argument("--evaluations", type=int, default=100, help="of the search beside it")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = []
    for curve in pd.read_csv(args.curves).dropna().itertuples():
        table = pd.read_csv(args.curves.with_suffix("") / curve.file)
        for seed in range(args.first_seed, args.first_seed + args.seeds):
            start = with_names(curve.accepted)
            found = measure(table, start, curve.certified_rss, seed, args.evaluations)
            rows.append({"table": curve.file} | found)
    ways = {"reached": "sum", "is the answer": "sum", "error of errors": "max", "CPU s": "median"}
    print(pd.DataFrame(rows).groupby("table").agg(ways).to_markdown(floatfmt=".2g"))


if __name__ == "__main__":
    main()
