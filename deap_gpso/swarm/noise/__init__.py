"""Scoring trees again, so that no lucky or outdated score guides or wins."""
