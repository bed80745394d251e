"""Arithmetic trees over a table: their operators, their tuning, and the search for a formula."""
