"""A federation on one machine or a Ray cluster: workers, and the simulated conditions."""
