"""The hybrid's stages, at one participant."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fedcarbon.aggregation.reducers import Results
from fedcarbon.aggregation.stage import ROUNDS, Stage
from fedcarbon.common import libraries
from fedcarbon.common.seeds import generator
from fedcarbon.datasets.series import SiteSeries
from fedcarbon.job import Task
from fedcarbon.models.base import Forecaster, Learner
from fedcarbon.models.chronos import Chronos
from fedcarbon.models.estimators import boosting
from fedcarbon.models.estimators.forest import Forest
from fedcarbon.models.hybrid import blend, release, stages
from fedcarbon.models.hybrid.encoding import SeriesEncoding, tree_inputs
from fedcarbon.models.hybrid.examples import ResidualExamples
from fedcarbon.models.hybrid.fitting import Fitter
from fedcarbon.models.hybrid.forecaster import HybridForecaster
from fedcarbon.models.hybrid.model import Hybrid
from fedcarbon.models.hybrid.stages import TOTAL
from fedcarbon.models.hybrid.statistical import StatisticalFit
from fedcarbon.state import Array, Arrays, convert, summed
from fedcarbon.training.objective import Objective

OWN_TREES, POOLED_TREES, RATE = 20, 40, 0.16
ROWS_CHECKED = 1500  # of a site's latest training rows, on which it checks the corrections
ROWS_FOR_FULL_RATE = 4000  # with fewer, a site's own trees would mostly learn its noise


@dataclass
class TreeRows:
    """A participant's examples as the trees see them, site after site."""

    bins: Array
    targets: Array
    leads: Array
    sites: Array  # each row's position among the participant's sites
    network: Array  # its correction

    def of_site(self, number: int) -> Array:
        """The positions of one site's rows."""
        return np.arange(*self.sites.searchsorted([number, number + 1]))


@dataclass
class HybridState:
    fits: dict[str, StatisticalFit] = field(default_factory=dict)
    examples: dict[str, ResidualExamples] = field(default_factory=dict)
    training: TreeRows | None = None  # whose targets are what the trees so far have left
    validation: TreeRows | None = None
    forest: Forest = field(default_factory=lambda: Forest.join([]))  # shared
    own: dict[str, Forest] = field(default_factory=dict)  # by site
    blends: Arrays = field(default_factory=dict)  # each site's equations
    limits: Arrays = field(default_factory=dict)  # on each site's blend weights


class HybridLearner(Learner):
    state: HybridState

    def __init__(self, model: Hybrid, task: Task, histories: Sequence[SiteSeries], state: Any) -> None:
        self.state = HybridState() if state is None else convert(HybridState, state)
        self._model, self._task = model, task
        network, *trees = model.corrections(task)
        libraries.load(name for name, needed in (("torch", network), ("xgboost", any(trees))) if needed)
        self._fitters = {history.name: Fitter(model, task, history) for history in histories}

    def step(self, stage: Stage, results: Results) -> Arrays:
        if isinstance(stage, boosting.BoostingStage):
            return self._share_trees(stage, results)
        work = {
            stages.CALENDAR: self._calendar,
            stages.DYNAMICS: self._dynamics,
            stages.FEATURES: self._features,
            stages.POOLED_TREES: self._boost,
            stages.BLEND: self._blend,
        }
        return work[stage.name](results)

    def release(self, stage: Stage, statistics: Arrays) -> Arrays:
        ((site, fitter),) = self._fitters.items()
        if stage.name == stages.CALENDAR:
            return release.calendar(fitter, self.state.fits[site], statistics)
        return release.dynamics(fitter, statistics)

    def objective(self) -> Objective:
        from fedcarbon.models.hybrid.objective import NetworkObjective

        signature = np.mean([_signature(fit) for fit in self.state.fits.values()], axis=0)
        return NetworkObjective(self._model, self._task, list(self.state.examples.values()), signature)

    def forecaster(self, site: str, results: Results) -> Forecaster:
        weights = np.zeros((2, 3))
        if site in self.state.blends:
            own = self.state.blends[site]
            weights = blend.weights(own, results[stages.BLEND].get("equations", own))
            years = self.state.fits[site].steps / self._task.frequency.per_year
            weights = np.minimum(weights, self.state.limits[site]).clip(max=blend.most(years))
        if not self._model.blend:
            present = np.array(self._model.corrections(self._task), float)
            weights[:] = present / max(present.sum(), 1)
        history = self._fitters[site].history
        last = history.values.index[-1].timestamp()
        chronos = Chronos().fit(history, self._task) if self._model.chronos else None
        fit, forests = self.state.fits[site], (self.state.forest, self.state.own.get(site, Forest.join([])))
        return HybridForecaster(self._model, self._task, fit, _weights(results), forests, weights, last, chronos)

    def _calendar(self, results: Results) -> Arrays:
        statistics = []
        for site, fitter in self._fitters.items():
            self.state.fits[site], own = fitter.start()
            statistics.append(own)
        return summed(statistics)

    def _dynamics(self, results: Results) -> Arrays:
        statistics = []
        for site, fitter in self._fitters.items():
            sums = release.calendar_sums(fitter, self.state.fits[site], results[stages.CALENDAR])
            statistics.append(fitter.equations(self.state.fits[site], sums))
        return summed(statistics)

    def _features(self, results: Results) -> Arrays:
        for site, fitter in self._fitters.items():
            pooled = release.pooled(fitter, self.state.fits[site], results[stages.DYNAMICS])
            statistical = fitter.finish(self.state.fits[site], pooled)
            if any(self._model.corrections(self._task)):
                self.state.examples[site] = ResidualExamples.of(statistical, fitter.history, self._task)
        if not self._model.shares_trees(self._task):
            return {}
        rows = self.state.examples[site]
        return {stages.TREE_INPUTS: np.zeros((0, tree_inputs(self._model, self._task, rows.sequence, rows.inputs)))}

    def _boost(self, results: Results) -> Arrays:
        """Plain XGBoost on all that the participant holds."""
        rows, _ = self._rows(results)
        self.state.forest = Forest.boost(rows.bins, rows.targets, POOLED_TREES, RATE, self._seed())
        return {}

    def _share_trees(self, stage: boosting.BoostingStage, results: Results) -> Arrays:
        rows, _ = self._rows(results)
        self._adopt(stage.number - 1, results)
        statistics = {}
        if stage.number:
            statistics = boosting.leaf_sums(rows.bins, rows.targets, results[boosting.stage_name(stage.number - 1)])
        for slot, proposer in enumerate(stage.proposers):
            if proposer in self._fitters:
                statistics |= boosting.propose(rows.bins, rows.targets, slot, self._seed(stage.number, slot))
        return statistics

    def _adopt(self, exchange: int, results: Results) -> None:
        """Adds the trees whose leaves were summed in `exchange`."""
        if exchange > 0:
            rows, _ = self._rows(results)
            proposals, sums = results[boosting.stage_name(exchange - 1)], results[boosting.stage_name(exchange)]
            trees = boosting.grown(proposals, sums, self._model.tree_exchanges)
            rows.targets = rows.targets - trees.predict(rows.bins)
            self.state.forest = Forest.join([self.state.forest, trees])

    def _blend(self, results: Results) -> Arrays:
        training, validation = self._rows(results)
        shares_trees = self._model.shares_trees(self._task)
        if shares_trees:
            self._adopt(self._model.tree_exchanges - 1, results)
        for number, site in enumerate(self._fitters):
            held_out, checked = validation.of_site(number), training.of_site(number)[-ROWS_CHECKED:]
            corrections = self._corrections(site, validation, held_out)
            targets, leads = validation.targets[held_out], validation.leads[held_out]
            self.state.blends[site] = blend.equations(corrections, targets, leads)
            corrections = self._corrections(site, training, checked)
            # Shared boosting has taken its trees out of the training targets.
            targets = training.targets[checked] + shares_trees * corrections[:, 1]
            self.state.limits[site] = blend.limits(blend.equations(corrections, targets, training.leads[checked]))
        self.state.training = self.state.validation = None
        largest = stages.LARGEST_BLEND_SUM
        return summed([{"equations": own.clip(-largest, largest)} for own in self.state.blends.values()])

    def _corrections(self, site: str, rows: TreeRows, chosen: Array) -> Array:
        """(chosen rows, 3): the network's, the shared trees' and those of the site's own trees."""
        trees = [forest.predict(rows.bins[chosen]) for forest in (self.state.forest, self.state.own[site])]
        return np.column_stack([rows.network[chosen], *trees])

    def _rows(self, results: Results) -> tuple[TreeRows, TreeRows]:
        """Training and validation rows and each site's own trees, made once the network is final."""
        if self.state.training is None or self.state.validation is None:
            training, validation = [], []
            for number, (name, site) in enumerate(self.state.examples.items()):
                sequence, inputs = site.sequence.astype(np.float32), site.inputs.astype(np.float32)
                encoding = SeriesEncoding(self._model, self._task, _weights(results), sequence)
                output, bins = encoding.at(np.arange(len(sequence)), inputs)
                columns = bins, site.targets, site.leads, np.full_like(site.leads, number), output[..., 0]
                training.append([column[site.training] for column in columns])
                self.state.own[name] = self._own_trees(*training[-1][:2])
                validation.append([column[site.validation] for column in columns])
            self.state.training = TreeRows(*map(np.concatenate, zip(*training, strict=True)))
            self.state.validation = TreeRows(*map(np.concatenate, zip(*validation, strict=True)))
            self.state.examples = {}
        return self.state.training, self.state.validation

    def _own_trees(self, bins: Array, targets: Array) -> Forest:
        if not self._model.corrections(self._task)[2]:
            return Forest.join([])
        return Forest.boost(bins, targets, OWN_TREES, RATE * min(1, len(bins) / ROWS_FOR_FULL_RATE), self._seed())

    def _seed(self, *purpose: int) -> int:
        return int(generator(self._task.seed, "trees", *purpose).integers(2**31))


def _weights(results: Results) -> Array:
    return results[ROUNDS.name]["weights"] if ROUNDS.name in results else np.zeros(0, np.float32)


def _signature(fit: StatisticalFit) -> Array:
    """The ARIMA's response to a shock over eight steps, then the first seasonal effects in typical steps."""
    total = fit.components[TOTAL]
    seasonal = np.resize(total.effects[:7], 7) / (total.step or 1)
    return np.r_[total.arima.impulse_response(8) if total.arima else np.ones(8), 0.3 * (seasonal - seasonal.mean())]
