"""Each paper's study, with its tables and pictures: `deap-gpso reproduce`."""
