"""What the benchmarks of the formula search share: stored runs, and Operon."""

import json
import time


def stored_run(out, key, measure, *arguments):
    """Return the row of a JSON lines file that has this key. If there is none, measure it first."""
    rows = map(json.loads, out.read_text().splitlines() if out.exists() else [])
    row = next((row for row in rows if key.items() <= row.items()), None)
    if row is None:
        row = key | measure(*arguments)
        with out.open("a") as file:
            print(json.dumps(row), file=file)
    return row


def timed(function, *arguments, **options):
    """Return a function's result, and the CPU seconds that it took."""
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def fit_operon(X, y, seed, seconds, **settings):
    """Fit Operon with as many evaluations as take about this much CPU time.

    Its own limit is on the wall clock, so a short trial, which is not counted, finds its speed.
    """
    from pyoperon.sklearn import SymbolicRegressor

    def fit(evaluations):
        return SymbolicRegressor(
            "add,sub,mul,div,square,sqrt,log,exp,sin,cos,tanh,constant,variable",
            optimizer_iterations=3,
            generations=10**6,
            max_evaluations=evaluations,
            random_state=seed,
            **{"population_size": 200} | settings,
        ).fit(X, y)

    trial = 15_000
    return timed(fit, round(trial * seconds / timed(fit, trial)[1]))
