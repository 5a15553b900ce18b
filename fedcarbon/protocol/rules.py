"""The model and the strategy that a job stands for. Server and sites each build them from their own catalog."""

from fedcarbon import catalog
from fedcarbon.job import Job
from fedcarbon.models.base import Model
from fedcarbon.strategies.alone import Alone
from fedcarbon.strategies.base import Strategy
from fedcarbon.strategies.fedavg import FedAvg


def model_of(job: Job) -> Model:
    return catalog.build("model", job.model)


def strategy_of(job: Job) -> Strategy:
    if job.mode == "federated":
        return catalog.build("strategy", job.strategy)
    return Alone() if job.mode == "local" else FedAvg()
