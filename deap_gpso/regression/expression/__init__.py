"""A fitted formula: its nodes, its text, and the round numbers in it."""
