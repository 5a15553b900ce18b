"""Estimators that models are built from. They work on plain arrays, and know nothing of sites or series."""
