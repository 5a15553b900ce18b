"""Gets the factors by which late sites correct their forecasts, where any site is late."""

from collections.abc import Mapping
from datetime import timedelta

from fedcarbon.aggregation.factors import FEWEST_EARLY, FactorPlan, Factors, any_late
from fedcarbon.aggregation.messages import Description, ShareSurprises, Window
from fedcarbon.aggregation.reducers import Result, TooFewSites
from fedcarbon.aggregation.stage import Stage
from fedcarbon.server.runner import StageRunner


def factors_for(runner: StageRunner, descriptions: Mapping[str, Description], window: Window | None) -> Factors | None:
    """The factors for the backtest of `window`, where the job's `delay` says who is late; or else for the forecast."""
    algorithm, task, delay = runner.algorithm, runner.checkpoint.task, runner.algorithm.job.delay
    if not algorithm.pools or (window and not delay):
        return None
    members = [name for name in runner.federation.members if descriptions[name].nowcasts]
    holders = {site.name: name for name in algorithm.contributors(members) for site in descriptions[name].sites}
    ends = {site.name: site.last for name in members for site in descriptions[name].sites}
    if window:
        stop = window.stop + timedelta(seconds=max(delay.values()) * task.frequency.seconds)
        plan = FactorPlan.of(task, {site: ends[site] for site in holders if site not in delay}, stop, window.start)
    else:
        plan = FactorPlan.of(task, {site: ends[site] for site in holders})
        if not plan or not any_late(plan, task, ends.values()):
            return None

    def exchange(stage: Stage, factors: Factors) -> Result:
        early = sorted({holders[site] for site in plan.early}) if plan else []
        try:
            return runner.ask(stage, dict.fromkeys(early, ShareSurprises(factors, tuple(delay) if window else ())))
        except TooFewSites:
            return Result()

    factors = plan.run(exchange) if plan else None
    if not factors:
        runner.federation.ledger.note(
            f"late sites were not corrected, which needs {FEWEST_EARLY} early sites and no differential privacy"
        )
    return factors
