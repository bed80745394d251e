"""Compiled parts of guidance.py: whole-number programs, and the rival's lexicase selection."""

import random

import numpy as np
from numba import njit

AND, OR, NAND, NOR, ADD, SUB, MUL, NOT, IF, IF_LESS, INPUT = range(11)
ARITIES = np.array([2, 2, 2, 2, 2, 2, 2, 1, 3, 4, 0])


@njit(cache=True)
def run(program, inputs):
    """Run a prefix program on each column of `inputs`. To a gate, a number is 64 cases."""
    stack = np.empty((len(program) + 3, inputs.shape[1]), np.int64)
    top = -1
    for index in range(len(program) - 1, -1, -1):
        code = program[index]
        top += 1 - ARITIES[min(code, INPUT)]
        for case in range(inputs.shape[1]):
            last, other = stack[top, case], stack[top + 1, case]
            if code >= INPUT:
                value = inputs[code - INPUT, case]
            elif code in (AND, NAND):
                value = other & last if code == AND else ~(other & last)
            elif code in (OR, NOR):
                value = other | last if code == OR else ~(other | last)
            elif code in (ADD, SUB):
                value = other + last if code == ADD else other - last
            elif code == MUL:
                value = other * last
            elif code == NOT:
                value = ~last
            elif code == IF:
                value = stack[top + 2, case] & other | ~stack[top + 2, case] & last
            else:
                value = other if stack[top + 3, case] < stack[top + 2, case] else last
            stack[top, case] = value
    return stack[0]


def lexicase(errors, count, epsilon=False):
    """Choose rows as `tools.selLexicase` or `tools.selAutomaticEpsilonLexicase` does."""
    return _lexicase(np.ascontiguousarray(errors.T), count, epsilon, random.getrandbits(32))


@njit(cache=True)
def _lexicase(cases, count, epsilon, seed):
    np.random.seed(seed)
    order, chosen = np.arange(len(cases)), np.empty(count, np.int64)
    values = np.empty(cases.shape[1])
    for draw in range(count):
        rows, left = np.arange(cases.shape[1]), cases.shape[1]
        for step in range(len(cases)):
            if left == 1:
                break
            swap = step + int(np.random.random() * (len(cases) - step))
            order[step], order[swap] = order[swap], order[step]
            bar = np.inf
            for place in range(left):
                values[place] = cases[order[step], rows[place]]
                bar = min(bar, values[place])
            if epsilon:
                bar += np.median(np.abs(values[:left] - np.median(values[:left])))
            before, left = left, 0
            for place in range(before):
                rows[left] = rows[place]
                left += values[place] <= bar
        chosen[draw] = rows[np.random.randint(left)]
    return chosen
