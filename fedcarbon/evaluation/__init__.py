"""Backtests, intervals, metrics and the tables that hold them."""
