"""The parts of `fedcarbon tune`."""
