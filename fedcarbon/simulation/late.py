"""The factors by which late sites are corrected, where one process holds the sites and there is no server."""

from collections.abc import Mapping

from fedcarbon.aggregation.factors import FactorPlan, Factors, any_late
from fedcarbon.aggregation.stage import Stage
from fedcarbon.algorithm import Algorithm
from fedcarbon.client.site import Site
from fedcarbon.job import Task
from fedcarbon.models.base import Forecaster
from fedcarbon.state import Arrays, summed


def factors_among(sites: Mapping[str, tuple[Site, Forecaster]], algorithm: Algorithm, task: Task) -> Factors | None:
    """The factors that the server would get from these sites; none if no site is late, or nothing may be shared."""
    ends = {name: site.describe().last for name, (site, _) in sites.items()}
    plan = FactorPlan.of(task, {name: ends[name] for name in algorithm.contributors(ends)})
    if not algorithm.pools or not plan or not any_late(plan, task, ends.values()):
        return None
    early = [sites[name] for name in plan.early]

    def exchange(stage: Stage, factors: Factors) -> Arrays:
        sent = (site.surprises(forecaster, factors, task.seed) for site, forecaster in early)
        return summed(algorithm.privacy.payload(stage, arrays, dict) for arrays in sent)

    return plan.run(exchange)
