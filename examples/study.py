"""A small study with its own network and its own strategy: does clipping the updates stop a site that lies?

    python examples/study.py [DATA.csv]

It prints a LaTeX table and draws clipping.pdf, which needs the `figures` extra. Without a file it makes up data.
"""

import sys
from dataclasses import dataclass

import numpy as np
from torch import nn

import fedcarbon
from fedcarbon.strategies.base import shares, stacked, weighted_sum


def net(window, horizon):
    return nn.Sequential(nn.Linear(window, 32), nn.ReLU(), nn.Linear(32, horizon))


@dataclass(frozen=True)
class Clipped(fedcarbon.Strategy):
    """FedAvg, in which no update is longer than `factor` times the median one."""

    factor: float = 1.0

    def aggregate(self, state, updates):
        lengths = np.linalg.norm(stacked(updates), axis=1)
        scales = np.minimum(1, self.factor * np.median(lengths) / lengths)
        return {"weights": state["weights"] + weighted_sum(scales * shares(updates), updates)}


def study(data=None, rounds=12, seeds=(0, 1, 2), **settings):
    done = fedcarbon.compare(
        data,
        model=fedcarbon.TorchModel(net, window=28),
        strategies=["fedavg", "median", Clipped()],
        cells={"fedavg, 4 bits & top 25%": {"compression": {"bits": 4, "top": 0.25}}},
        client={"optimizer": "sgd", "lr": 0.2, "batch": 32},
        conditions={"faulty": 1, "fault": "flip"},
        horizon=7,
        rounds=rounds,
        seeds=seeds,
        **settings,
    )
    print(done.latex)
    figure = done.curves("round", "validation_loss")
    figure.axes[0].set_yscale("log")
    figure.savefig("clipping.pdf")
    return done


if __name__ == "__main__":
    study(*sys.argv[1:2])
