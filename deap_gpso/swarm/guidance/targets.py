"""What a target of several values means when the values have no order."""

from deap_gpso.trees.geometry import Individual


def reaches_each(individual: Individual, target: tuple[float, ...]) -> bool:
    """Tell whether each of the first few fitness values is as good as its own target."""
    fitness = individual.fitness
    triples = zip(fitness.wvalues, target, fitness.weights, strict=False)
    return all(value >= goal * weight for value, goal, weight in triples)
