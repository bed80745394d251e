"""A run that is saved as it goes. The same call resumes it, and a larger `ngen` extends it."""

import random
import tempfile
from pathlib import Path

import deap_gpso
from deap_gpso.problems import SantaFeAnt

ant = SantaFeAnt()
toolbox = ant.toolbox()


def run(ngen, checkpoint=None):
    random.seed(1)
    population, _ = deap_gpso.eaGPSO(
        toolbox.population(100), toolbox, ngen, checkpoint=checkpoint, pset=ant.pset, verbose=False
    )
    return population[0]


with tempfile.TemporaryDirectory() as folder:
    run(10, Path(folder, "ant.json"))
    resumed = run(30, Path(folder, "ant.json"))
print("the resumed run equals an unbroken one:", resumed == run(30))

# To keep only the answer, save its text.
print("its text scores", ant.evaluate(deap_gpso.parse_tree(str(resumed), ant.pset)))
