"""A site: its data, its local state and training, and the Flower ClientApp."""
