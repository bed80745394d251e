"""What any long run needs: a budget, a log, checkpoints and parallel maps."""
