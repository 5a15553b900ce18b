"""What the commands and the Python API do, on one machine that holds all the data."""
