"""Five problems whose fitness is noisy, or has a new instance in each generation.

`score(tree, rng)` draws one instance or one run. `truth` is the mean over many unseen ones.
"""

import operator
import random
from functools import partial

import numpy as np
from deap import gp
from numba import njit

from deap_gpso import Evaluator
from deap_gpso.problems import Problem, SantaFeAnt

UNSEEN = 10**6  # the first seed of the instances that judge an answer


class Uncertain(Problem):
    """The instances depend on the run's seed alone, so that all methods meet the same ones."""

    rotates = False
    unseen_count = 200

    def __init__(self):
        self.first = random.randrange(UNSEEN // 2)
        self.drawn = 0
        self.instance = self.draw(self.first)

    def next_instance(self):
        self.drawn += 1
        self.instance = self.draw(self.first + self.drawn)

    def evaluate(self, individual):
        if not self.rotates:
            self.next_instance()
        return (self.score(individual, self.instance),)

    def measures(self, individual):
        """The truth, and the sd of a single score."""
        seeds = range(UNSEEN, UNSEEN + self.unseen_count)
        scores = [self.score(individual, self.draw(seed)) for seed in seeds]
        return {"truth": float(np.mean(scores)), "sd": float(np.std(scores))}

    def settings(self):
        return {}


def arithmetic(inputs, *more):
    pset = gp.PrimitiveSet("main", inputs)
    for function in (operator.add, operator.sub, operator.mul, *more):
        pset.addPrimitive(function, 2)
    return pset


def constant():
    return random.uniform(-1, 1)


class AdditiveNoise(Uncertain):
    """The mean absolute error on a quintic at 20 points, plus Gaussian noise of sd 0.05."""

    unseen_count = 2000

    def __init__(self):
        self.pset, x = arithmetic(1), np.linspace(-1, 1, 20)
        self.pset.addEphemeralConstant("constant", partial(constant))
        self.outputs, self.target = Evaluator(self.pset, x), x**5 - 2 * x**3 + x**2 + x
        super().__init__()

    def draw(self, seed):
        return random.Random(seed).gauss(0, 0.05)

    def score(self, tree, noise):
        return float(np.abs(self.outputs(tree) - self.target).mean()) + noise


class WinOrLose(Uncertain):
    """1 for a game lost, which has the chance 0.05 + 0.9 e / (0.2 + e) at the quartic's error e."""

    unseen_count = 2000

    def __init__(self):
        self.pset, x = arithmetic(1), np.arange(-10, 10) / 10
        for function in (np.sin, np.cos, np.negative):
            self.pset.addPrimitive(function, 1)
        self.pset.addEphemeralConstant("constant", partial(constant))
        self.outputs, self.target = Evaluator(self.pset, x), x**4 + x**3 + x**2 + x
        super().__init__()

    def draw(self, seed):
        return random.Random(seed).random()

    def score(self, tree, luck):
        error = float(np.mean((self.outputs(tree) - self.target) ** 2))
        return float(luck < 0.05 + 0.9 * error / (0.2 + error))


def random_trail(seed, size=32, pellets=60):
    """A winding trail with gaps of one or two cells."""
    rng, cells = random.Random(seed), [["."] * size for _ in range(size)]
    row, column, down, across, gap = 0, 0, 0, 1, 0
    for _ in range(20 * pellets):
        if rng.random() < 0.2:
            down, across = rng.choice([(across, -down), (-across, down)])
        row, column = (row + down) % size, (column + across) % size
        gap = gap + 1 if gap < 2 and rng.random() < 0.25 else 0
        if not gap and cells[row][column] == "." and (row, column) != (0, 0):
            cells[row][column], pellets = "#", pellets - 1
        if not pellets:
            break
    return ["".join(line) for line in cells]


class NoisyAnt(Uncertain):
    """The pellets that the ant eats on a random trail, which is new in each evaluation."""

    maximize = True
    trails = None

    def __init__(self):
        if NoisyAnt.trails is None:  # 1,000 to train on, and 200 more
            NoisyAnt.trails = [SantaFeAnt(trail=random_trail(seed)) for seed in range(1200)]
        self.pset = self.trails[0].pset
        super().__init__()

    def draw(self, seed):
        return 1000 + seed - UNSEEN if seed >= UNSEEN else random.Random(seed).randrange(1000)

    def score(self, tree, trail):
        return self.trails[trail].evaluate(tree)[0]


class MiniBatch(Uncertain):
    """The squared error on 32 fresh rows of a law of four variables, with noise of sd 0.1."""

    rotates = True

    def __init__(self):
        self.pset = arithmetic(4)
        self.pset.addEphemeralConstant("constant", partial(constant))
        super().__init__()

    def draw(self, seed):
        rng = np.random.default_rng(seed)
        a, b, c, d = columns = rng.uniform(-1, 1, (4, 32))
        target = np.sin(2 * a * b) + c**2 - 0.5 * d * a + 0.1 * rng.normal(size=32)
        return Evaluator(self.pset, *columns), target

    def score(self, tree, batch):
        return float(np.mean((batch[0](tree) - batch[1]) ** 2))


JOBS, MACHINES = 60, 5
FEATURES = ["time", "work_left", "operations_left", "slack", "waited", "next_time", "next_queue"]
SHOP_CODES = {
    name: code for code, name in enumerate([*FEATURES, "add", "sub", "mul", "max", "min"])
}


@njit(cache=True)
def mean_tardiness(program, arrivals, routes, times, due):
    """Whenever a machine is free, it takes the waiting job to which the rule gives least."""
    ready, step, left = arrivals.copy(), np.zeros(JOBS, np.int64), times.sum(axis=1)
    free, queue = np.zeros(MACHINES), np.zeros(MACHINES)
    stack, features, tardiness = np.empty(len(program)), np.empty(7), 0.0
    for _ in range(JOBS * MACHINES):
        now, machine = np.inf, 0
        for job in range(JOBS):
            if step[job] < MACHINES:
                start = max(ready[job], free[routes[job, step[job]]])
                if start < now:
                    now, machine = start, routes[job, step[job]]
        queue[:] = 0
        for job in range(JOBS):
            if step[job] < MACHINES and ready[job] <= now:
                queue[routes[job, step[job]]] += times[job, step[job]]
        chosen, least = -1, np.inf
        for job in range(JOBS):
            at = step[job]
            if at == MACHINES or ready[job] > now or routes[job, at] != machine:
                continue
            goes_on = at + 1 < MACHINES
            features[0], features[1], features[2] = times[job, at], left[job], MACHINES - at
            features[3], features[4] = due[job] - now - left[job], now - ready[job]
            features[5] = times[job, at + 1] if goes_on else 0
            features[6] = queue[routes[job, at + 1]] if goes_on else 0
            top = 0
            for index in range(len(program) - 1, -1, -1):
                code = program[index]
                if code < 7:
                    stack[top], top = features[code], top + 1
                    continue
                a, b, top = stack[top - 1], stack[top - 2], top - 1
                if code < 10:
                    stack[top - 1] = a + b if code == 7 else a - b if code == 8 else a * b
                else:
                    stack[top - 1] = max(a, b) if code == 10 else min(a, b)
            if chosen < 0 or stack[0] < least:
                chosen, least = job, stack[0]
        ready[chosen] = free[machine] = now + times[chosen, step[chosen]]
        left[chosen] -= times[chosen, step[chosen]]
        step[chosen] += 1
        if step[chosen] == MACHINES:
            tardiness += max(0.0, ready[chosen] - due[chosen])
    return tardiness / JOBS


class JobShop(Uncertain):
    """The mean tardiness of a dispatching rule: 60 jobs arrive at 5 machines, at 95% load."""

    rotates = True
    unseen_count = 500

    def __init__(self):
        self.pset = arithmetic(len(FEATURES), max, min)
        self.codes = SHOP_CODES | {name: code for code, name in enumerate(self.pset.arguments)}
        super().__init__()

    def draw(self, seed):
        rng = np.random.default_rng(seed)
        times = rng.uniform(1, 19, (JOBS, MACHINES))
        arrivals = rng.exponential(10 / 0.95, JOBS).cumsum()
        routes = rng.random((JOBS, MACHINES)).argsort(axis=1)
        return arrivals, routes, times, arrivals + 1.5 * times.sum(axis=1)

    def score(self, tree, shop):
        return mean_tardiness(bytes([self.codes[node.name] for node in tree]), *shop)


PROBLEMS = {
    "additive noise": AdditiveNoise,
    "win or lose": WinOrLose,
    "noisy ant": NoisyAnt,
    "mini-batches": MiniBatch,
    "job shop": JobShop,
}
