"""Files to clean tables. Nothing here knows of sites or series, so any tabular task can use it."""
