"""Runs many settings on the same data and origins, and says which differences are real."""
