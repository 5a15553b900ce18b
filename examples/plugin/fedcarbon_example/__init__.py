"""A strategy and a model for fedcarbon: each is one class, and one entry under `conf/`."""
