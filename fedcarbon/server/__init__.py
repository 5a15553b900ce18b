"""The round loop and the Flower ServerApp. Nothing here can reach a site's data."""
