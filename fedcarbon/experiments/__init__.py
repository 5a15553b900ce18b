"""Benchmarks and tuning, and the runner that they share."""
