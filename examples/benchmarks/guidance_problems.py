"""Problems with cases or objectives, with the start and `gp.mutUniform` of DEAP's examples."""

import operator
from functools import partial

import guidance_kernels as kernels
import numpy as np
from deap import gp
from sklearn.datasets import load_diabetes, load_wine
from suite import MULTIPLEXER, SYMBREG, Formula, Ordinary, pagie

from deap_gpso.problems import Problem, Regression

# Name: (function, arity). A Boolean is 0 or 1.
FUNCTIONS = {
    "and_": (operator.and_, 2),
    "or_": (operator.or_, 2),
    "nand": (lambda a, b: 1 - (a & b), 2),
    "nor": (lambda a, b: 1 - (a | b), 2),
    "not_": (lambda a: 1 - a, 1),
    "if_": (lambda test, then, otherwise: then if test else otherwise, 3),
    "add": (operator.add, 2),
    "sub": (operator.sub, 2),
    "mul": (operator.mul, 2),
    "if_less": (lambda a, b, then, otherwise: then if a < b else otherwise, 4),
}
GATES = ("and_", "or_", "nand", "nor")
WHOLE = ("add", "sub", "mul", "if_less")


class Program(Problem):
    """A function of 64-bit whole numbers. A case's error is its distance from the right output."""

    optimum = 0

    def __init__(self, inputs, target, functions=WHOLE):
        self.inputs, self.target = np.ascontiguousarray(inputs, np.int64), target
        self.pset = gp.PrimitiveSet("program", len(inputs), "IN")
        self.codes = {name: kernels.INPUT + row for row, name in enumerate(self.pset.arguments)}
        for name in functions:
            self.pset.addPrimitive(*FUNCTIONS[name], name=name)
            self.codes[name] = getattr(kernels, name.rstrip("_").upper())

    def outputs(self, individual):
        codes = self.codes
        return kernels.run(bytes([codes[node.name] for node in individual]), self.inputs)

    def errors(self, individual):
        return np.abs(self.outputs(individual) - self.target.astype(float))

    def fitness_of(self, errors):
        return float(errors.sum())

    def evaluate(self, individual):
        return (self.fitness_of(self.errors(individual)),)

    def settings(self):
        return {}


class Circuit(Program):
    """A whole truth table. `truth` maps the numbers that the input bits spell to the output."""

    def __init__(self, bits, truth, functions=GATES):
        cases = np.arange(2**bits)
        rows = np.resize(cases, max(64, len(cases))) >> np.arange(bits)[:, None] & 1
        super().__init__(np.packbits(rows, axis=1).view(np.int64), truth(cases) & 1, functions)

    def outputs(self, individual):
        return np.unpackbits(super().outputs(individual).view(np.uint8), count=len(self.target))


def _ones(numbers):
    return np.array([int(number).bit_count() for number in numbers])


def _uniform(low, high, rows, columns):
    return np.random.default_rng(0).uniform(low, high, (rows, columns))


def _standard(table):
    return (table - table.mean(axis=0)) / table.std(axis=0)


def multiplexer():
    return Circuit(11, lambda n: n >> 3 + (n & 7), ("and_", "or_", "not_", "if_"))


def parity():
    return Circuit(5, lambda n: 1 + _ones(n))


def comparator():
    return Circuit(8, lambda n: (n & 15) > (n >> 4))


def majority():
    return Circuit(7, lambda n: _ones(n) > 3)


def multiplier():
    """The bit of value 4 in the product of two numbers of three bits."""
    return Circuit(6, lambda n: (n & 7) * (n >> 3) >> 2)


def spread():
    """The largest of four numbers less the smallest."""
    inputs = _uniform(-100, 100, 4, 100).astype(int)
    return Program(inputs, np.ptp(inputs, axis=0))


def median():
    inputs = _uniform(-100, 100, 5, 100).astype(int)
    return Program(inputs, np.median(inputs, axis=0))


def kotanchek():
    def law(x, y):
        return np.exp(-((x - 1) ** 2)) / (1.2 + (y - 2.5) ** 2)

    return Formula(_uniform(0.3, 4, 100, 2), law)


def salustowicz():
    def law(x):
        return np.exp(-x) * x**3 * np.cos(x) * np.sin(x) * (np.cos(x) * np.sin(x) ** 2 - 1)

    return Formula(np.arange(0.05, 10, 0.1)[:, None], law)


def ball():
    """The fourth problem of Vladislavleva, Smits and den Hertog (2009), on 128 points."""

    def law(*columns):
        return 10 / (5 + sum((x - 3) ** 2 for x in columns))

    return Formula(_uniform(0.05, 6.05, 128, 5), law)


def diabetes():
    """The first 150 patients of the table that scikit-learn ships (Efron et al., 2004)."""
    columns, target = (_standard(part[:150]) for part in load_diabetes(return_X_y=True))
    functions = ("add", "sub", "mul", "div", "sin", "cos")
    return Regression(columns, target, functions=functions, linear_scaling=False)


def wine():
    """Tell the second cultivar by four weak columns of the wine table that scikit-learn ships."""
    columns, cultivar = load_wine(return_X_y=True)
    return Program(10 * _standard(columns[:, [1, 3, 4, 7]]).T, cultivar == 1)


class Script(Ordinary):
    """A problem with cases."""

    def errors(self, individual):
        return self.problem.errors(individual)

    def fitness_of(self, errors):
        return self.problem.fitness_of(errors)


class Objectives(Ordinary):
    """A problem with objectives, each a share of its worst useful value."""

    def __init__(self, make, example, names):
        super().__init__(make, example)
        self.names, self.optimum = names, None
        self.weights, self.reference = (-1.0,) * len(names), (1.0,) * len(names)
        target = self.problem.target
        self.deviation, self.positive = float(np.std(target)), target > 0

    def evaluate(self, individual):
        figures = {"size": len(individual) / 128}
        if "error" in self.names:
            figures["error"] = self.problem.evaluate(individual)[0] ** 0.5 / self.deviation
        else:
            alarms, positive = self.problem.outputs(individual) > 0, self.positive
            positives, hits = np.count_nonzero(positive), np.count_nonzero(alarms & positive)
            figures["misses"] = 1 - hits / positives
            figures["alarms"] = (np.count_nonzero(alarms) - hits) / (len(positive) - positives)
        return tuple(figures[name] for name in self.names)

    def settings(self):
        return {"objectives": list(self.names)}


def _scripts(example, *makers):
    return {make.__name__: partial(Script, make, example) for make in makers}


PROGRAMS = _scripts(MULTIPLEXER, multiplexer, parity, comparator, majority, multiplier)
PROGRAMS |= _scripts(SYMBREG, spread, median)
REGRESSIONS = _scripts(SYMBREG, pagie, kotanchek, salustowicz, ball, diabetes)
FRONTS = {
    f"{make.__name__}: {', '.join(order)}": partial(Objectives, make, example, order)
    for make, example, names in [
        (pagie, SYMBREG, ("error", "size")),
        (comparator, MULTIPLEXER, ("misses", "alarms")),
        (diabetes, SYMBREG, ("error", "size")),
        (salustowicz, SYMBREG, ("error", "size")),
        (wine, SYMBREG, ("misses", "alarms", "size")),
    ]
    for order in (names, names[::-1])
}
