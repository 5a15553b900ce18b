"""Forecasters. They know nothing of Flower."""
