"""Numerical work on programs: compiled evaluation, least squares, rounding and losses."""
