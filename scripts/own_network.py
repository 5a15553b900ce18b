"""A small network under FedAvg with SGD, through `TorchModel`: the work that time_runs.py times against pfl-research.

Usage: python scripts/own_network.py DATA TEST_START ROUNDS
"""

import sys
from tempfile import TemporaryDirectory

from torch import nn

import fedcarbon

CLIENT = {"optimizer": "sgd", "lr": 0.05, "schedule": "constant", "batch": 32, "epochs": 1, "loss": "mae"}


def network(window: int, horizon: int) -> nn.Module:
    return nn.Sequential(nn.Linear(window, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, horizon))


def main(data: str, test_start: str, rounds: str) -> None:
    task = {"horizon": 14, "test_start": test_start, "rounds": int(rounds), "validation": {"share": 0}}
    with TemporaryDirectory() as folder:
        model = fedcarbon.TorchModel(network, window=56)
        run = fedcarbon.run(data, model=model, client=CLIENT, workers=1, output=folder, **task)
        print(f"MASE {run.info['summary']['mase']:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
