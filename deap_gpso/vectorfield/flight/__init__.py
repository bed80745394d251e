"""Flights: the plan of a mission, and the simulator that flies a rule on it."""
