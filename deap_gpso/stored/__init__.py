"""Stored formats: how a checkpoint is written, and the migrations from earlier releases."""
