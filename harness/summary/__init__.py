"""Runs → independent units → quartiles, rates and intervals."""
