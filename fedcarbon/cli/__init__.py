"""The command line: Hydra overrides in, a few lines out."""
