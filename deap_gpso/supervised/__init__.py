"""Fitting rows to targets: `Supervised`, and the mutation that it makes possible."""
