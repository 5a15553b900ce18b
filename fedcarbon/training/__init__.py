"""The training loop, and PyTorch modules as flat vectors of weights."""
