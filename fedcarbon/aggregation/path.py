"""The one path that everything shared takes at the server: ask, check, count the quorum, reduce, check the result.

Privacy and simulated conditions are steps around it. Each step may change the exchange before it passes it on.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from fedcarbon.aggregation.federation import Federation
from fedcarbon.aggregation.messages import Contribute, Contribution, PrivacySpec
from fedcarbon.aggregation.reducers import InvalidResult, Result
from fedcarbon.aggregation.stage import Stage
from fedcarbon.state import Arrays

BLOCK = 256  # sites that are asked at a time. It is fixed, so that no sum depends on the number of workers.


def _blocks(names: Iterable[str]) -> list[list[str]]:
    ordered = sorted(names)
    return [ordered[first : first + BLOCK] for first in range(0, len(ordered), BLOCK)]


def _in_name_order(exchange: "Exchange", valid: Mapping[str, Arrays]) -> Any:
    reducer = exchange.stage.reducer
    partials = ([reducer.accumulate(site, valid[site]) for site in block] for block in _blocks(valid))
    return reduce(reducer.merge, (reduce(reducer.merge, block) for block in partials))


@dataclass(frozen=True)
class Exchange:
    """One request to the sites for a stage, with all that says how their replies become its result.

    Attributes:
        requests: By participant.
        asked: The number that the quorum is a share of. It includes sites that a step took out of `requests`.
        spec: The privacy that the replies are to have, with a name for this exchange that is unique in the run.
        essential: Whether the run cannot do without it, so that sites which fail are asked once more.
        decode: Turns a site's name and reply into the arrays that are checked.
        combine: Turns the valid arrays, by site, into the reducer's partial result.
        group: The fewest sites that `combine` may be given.
    """

    stage: Stage
    requests: Mapping[str, Contribute]
    asked: int
    spec: PrivacySpec
    essential: bool = True
    decode: Callable[[str, Contribution], Arrays] = lambda site, reply: dict(reply.arrays)
    combine: Callable[["Exchange", Mapping[str, Arrays]], Any] = _in_name_order
    group: int = 1


Proceed = Callable[[Exchange], Result]
ServerStep = Callable[[Exchange, Proceed], Result]  # calls the rest of the stack, with the exchange as it wants it


def aggregate(federation: Federation, exchange: Exchange, steps: Sequence[ServerStep] = ()) -> Result:
    """Runs an exchange through `steps`, outermost first, and returns its result.

    Raises:
        TooFewSites: Fewer sites than the quorum sent valid arrays.
        InvalidResult: The result is not finite.
    """
    if steps:
        return steps[0](exchange, partial(aggregate, federation, steps=steps[1:]))
    reducer, accepted = exchange.stage.reducer, set[str]()
    waiting: dict[str, Arrays] = {}
    partials = []
    with np.errstate(over="ignore", invalid="ignore"):
        for valid in _checked_replies(federation, exchange):
            accepted |= valid.keys()
            if exchange.combine is not _in_name_order:  # a step that must see all the sites together
                waiting |= valid
            elif valid:  # a block is reduced at once, so the server never holds all the sites' statistics
                partials.append(_in_name_order(exchange, valid))
        federation.demand_quorum(accepted, exchange.requests, exchange.asked)
        result = reducer.finalize(reduce(reducer.merge, partials) if partials else exchange.combine(exchange, waiting))
    if not all(np.isfinite(array).all() for array in result.values()):
        raise InvalidResult(f"{exchange.spec.release}: the result is not finite, so it was not kept; check the data")
    return result


def _checked_replies(federation: Federation, exchange: Exchange) -> Iterator[dict[str, Arrays]]:
    """Asks the sites block by block, and gives the arrays of those whose replies fit the stage's schema."""
    shapes: dict[str, tuple[int, ...]] = {}
    for block in _blocks(exchange.requests):
        replies = federation.ask({site: exchange.requests[site] for site in block}, exchange.spec, exchange.essential)
        sent = {site: exchange.decode(site, reply) for site, reply in replies.items()}
        for site, fault in exchange.stage.schema.faults(sent, shapes).items():
            federation.ledger.note(f"{site}: {fault}")
            del sent[site]
        yield sent
