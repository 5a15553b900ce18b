"""The `partition.*` settings, which make many simulated clients out of a data set's sites."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from fedcarbon.common.errors import UserError
from fedcarbon.datasets.limits import MAX_SITES


@dataclass(frozen=True)
class PartitionSettings:
    clients: Annotated[int, Field(ge=1, le=MAX_SITES)] | None = None  # by default the sites stay as they are
    alpha: Annotated[float, Field(ge=0.001, le=1e6)] = 0.1  # small makes the clients unlike, and large alike
    steps: Annotated[int, Field(ge=8)] | None = None  # of the middle client, before the test window; by default all
    spread: Annotated[float, Field(ge=1, le=1e6)] = 1.0  # the longest history over the shortest

    def __post_init__(self) -> None:
        if not self.clients and self.alpha != PartitionSettings.alpha:
            raise UserError("partition.alpha mixes the sites into new clients; say how many, with partition.clients")

    @property
    def active(self) -> bool:
        return bool(self.clients or self.steps or self.spread > 1)
