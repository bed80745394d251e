"""Your own weighted crossover: any DEAP crossover that takes `weight`, the pull of `ind2`."""

import random

import deap_gpso
from deap_gpso.problems import Sextic


def cxBySize(ind1, ind2, *, weight=0.5):
    """Swap the subtrees whose share of their trees' nodes is nearest to `weight`."""

    def cut(tree):
        starts = random.sample(range(1, len(tree)), min(4, len(tree) - 1))
        spans = [tree.searchSubtree(start) for start in starts]
        return min(spans, key=lambda span: abs(len(tree[span]) / len(tree) - weight))

    if len(ind1) > 1 and len(ind2) > 1:
        span1, span2 = cut(ind1), cut(ind2)
        ind1[span1], ind2[span2] = ind2[span2], ind1[span1]
    return ind1, ind2


random.seed(1)
toolbox = Sextic().toolbox()
toolbox.register("mate", cxBySize)
population, _ = deap_gpso.eaGPSO(toolbox.population(100), toolbox, ngen=30, verbose=False)
print(f"{population[0].fitness.values[0]:g} of 50 hits")
