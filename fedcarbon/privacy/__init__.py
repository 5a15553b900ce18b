"""Differential privacy and secure sums, as settings and as maths on arrays."""
