"""A stage: one thing that the sites work out and the server reduces."""

from dataclasses import dataclass, field

from fedcarbon.aggregation.reducers import Reducer, Results, Sum
from fedcarbon.aggregation.schema import Schema


@dataclass(frozen=True)
class Stage:
    """One step of fitting a model.

    Attributes:
        name: Unique among a model's stages. The stage's result is kept under it.
        schema: What a site may send. By default nothing: the stage is local work alone.
        reducer: How the sites' arrays become the result.
        privacy_share: Its share of a differential privacy budget. With none, it sends nothing under such privacy.
        local: Whether each site keeps its own arrays as its result, and sends nothing.
        any_sites: Whether the result over any of the sites, or none, will do. If not, a robust strategy leaves no site
            out, and nor does a simulated dropout.
    """

    name: str
    schema: Schema = field(default_factory=Schema)
    reducer: Reducer = field(default_factory=Sum)
    privacy_share: float = 0.0
    local: bool = False
    any_sites: bool = True

    def given(self, results: Results) -> "Stage":
        """This stage once the earlier `results` are known. Override it where the schema depends on them."""
        return self


ROUNDS = Stage("rounds")  # stands for the rounds in which a strategy trains the weights; its result holds "weights"
