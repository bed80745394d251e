"""Checkpoints: a run saved as versioned data, and resumed exactly."""

from deap_gpso.runs.checkpoint.checkpoint import Checkpoint, stored_settings

__all__ = ["Checkpoint", "stored_settings"]
