"""Inputs for the models: calendars, scales, filters and covariates."""
