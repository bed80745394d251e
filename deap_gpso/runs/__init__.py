"""One call of `eaGPSO`: its budget, log and checkpoint."""
