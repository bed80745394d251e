"""The seconds that a default fit of 1,000 rows takes on one process and on two.

python examples/benchmarks/regression_jobs.py
"""

import time

from sklearn.datasets import make_friedman1

from deap_gpso.estimator import SwarmRegressor


def main():
    X, y = make_friedman1(1000, noise=1.0, random_state=0)
    SwarmRegressor(max_evaluations=2000).fit(X, y)  # loads the kernels outside the timings
    seconds, formulas = {}, set()
    for label, jobs in {"one": 1, "two, starting them": 2, "two, started": 2}.items():
        start = time.perf_counter()
        formulas.add(str(SwarmRegressor(n_jobs=jobs, random_state=0).fit(X, y).tree_))
        seconds[label] = time.perf_counter() - start
        print(
            f"{label}: {seconds[label]:.1f} s, {seconds['one'] / seconds[label]:.2f} times as fast"
        )
    print("The formulas are", "the same." if len(formulas) == 1 else "NOT the same.")


if __name__ == "__main__":
    main()
