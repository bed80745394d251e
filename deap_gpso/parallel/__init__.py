"""Sending the work of a DEAP script to other processes."""
