"""Feature construction: each individual is three trees, whose outputs feed a scikit-learn model."""

import random

import numpy as np
from deap import base, creator, gp
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score, train_test_split

import deap_gpso

rng = np.random.default_rng(0)
X = rng.uniform(-2, 2, (300, 4))
y = 3 * X[:, 0] * X[:, 1] - 2 * np.sin(X[:, 2]) + X[:, 3] ** 2 + rng.normal(0, 0.2, 300)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

pset = gp.PrimitiveSet("feature", 4, prefix="x")
for function in (np.add, np.subtract, np.multiply):
    pset.addPrimitive(function, 2)
pset.addPrimitive(np.sin, 1)
on_train, on_test = deap_gpso.Evaluator(pset, *X_train.T), deap_gpso.Evaluator(pset, *X_test.T)


def evaluate(trees):
    features = np.column_stack(on_train(trees))  # a list of trees gives a list of columns
    return (cross_val_score(LinearRegression(), features, y_train, cv=3).mean(),)


creator.create("FitnessMax", base.Fitness, weights=(1.0,))
creator.create("Features", list, fitness=creator.FitnessMax)
toolbox = base.Toolbox()
toolbox.register("evaluate", evaluate)
toolbox.register("mate", deap_gpso.cxWeightedSubtree)
toolbox.register("mutate", deap_gpso.mutBlend, pset=pset)

random.seed(0)
population = [
    creator.Features(gp.PrimitiveTree(gp.genHalfAndHalf(pset, 1, 2)) for _ in range(3))
    for _ in range(100)
]
deap_gpso.eaGPSO(population, toolbox, ngen=12, verbose=False)
best = deap_gpso.prune(population[0], toolbox, tolerance=0.001)

plain = LinearRegression().fit(X_train, y_train)
model = LinearRegression().fit(np.column_stack(on_train(best)), y_train)
print("features:", deap_gpso.to_sympy(best, pset))
print(f"test R² on the columns:  {plain.score(X_test, y_test):.3f}")
print(f"test R² on the features: {model.score(np.column_stack(on_test(best)), y_test):.3f}")
