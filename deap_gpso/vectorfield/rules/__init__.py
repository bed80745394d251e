"""Rules: evolving one, judging it against rivals, and exporting it."""
