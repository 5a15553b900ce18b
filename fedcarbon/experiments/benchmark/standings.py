"""One case's results: the leaderboard, each site's scores, and a test of every pair."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed
from fedcarbon.conf.machines import MACHINE_KEYS
from fedcarbon.conf.settings import flattened, resolved
from fedcarbon.evaluation import significance
from fedcarbon.evaluation.calibration import stride
from fedcarbon.experiments.benchmark.cells import BASELINE_MODELS, NAIVE, Cell
from fedcarbon.experiments.benchmark.trial import CellResult, SiteResult
from fedcarbon.server import history
from fedcarbon.state import Array
from fedcarbon.storage.provenance import loose

FEW_LOOKS = 5
_NOT_IN_RUNS = ("data", "output", "run", "log", "rounds", *MACHINE_KEYS)  # its costs hold the rounds
BySeed = list[dict[str, SiteResult]]
_SENDS = {"federated": 1.0, "local": 0.0, "centralized": np.nan}  # a pooled model is sent the data itself


@dataclass(frozen=True)
class Contender:
    """One contender's cells in a case, each with its result."""

    runs: list[tuple[Cell, CellResult]]

    @cached_property
    def refusal(self) -> str:
        """Why it has no scores, if it has none."""
        results = [one for seed in self.results() for one in seed.values()]
        if not all(np.isfinite(one.forecast).all() and not np.isinf(one.scores["rmse"]) for one in results):
            return "its forecasts were not finite numbers"
        return max(trial.refusal for _, trial in self.runs)

    def results(self, network: bool = False) -> BySeed:
        """For each seed, the scored sites' results over all folds. With `network`, those of the network alone."""
        seeds: dict[int, dict[str, SiteResult]] = {}
        for cell, trial in self.runs:
            found = trial.network if network else trial.sites
            scored = {site: found[site] for site in cell.scored if site in found}
            seeds.setdefault(cell.settings.seed, {}).update(scored)
        return list(seeds.values())

    def costs(self, seed: int | None = None) -> dict[str, float]:
        """The rounds, bytes and seconds of one backtest: with that `seed`, or on average over all."""
        cell, trials = self.runs[0][0], [trial for cell, trial in self.runs if seed in (None, cell.settings.seed)]
        sent = np.mean([(trial.bytes_down, trial.bytes_up) for trial in trials], axis=0)
        down, up = np.round(sent * _SENDS[cell.settings.mode])
        simulated = [pd.Series(one.history.get("simulated_seconds", []), dtype=float).sum() or np.nan for one in trials]
        times = {"seconds": np.mean([trial.seconds for trial in trials]), "simulated_seconds": np.mean(simulated)}
        return {"rounds": cell.rounds, "bytes": down + up, "bytes_down": down, "bytes_up": up, **times}

    def convergence(self) -> Array:
        return pd.DataFrame([trial.losses for _, trial in self.runs]).mean().to_numpy()


class Standings:
    """Ranks and compares the contenders of one case, from its `cells` and their results by key in `trials`."""

    def __init__(self, cells: Sequence[Cell], trials: Mapping[str, CellResult], reference: str) -> None:
        self.task, self.reference = cells[0].task, reference
        self.contenders: dict[str, Contender] = {}
        for cell in cells:
            self.contenders.setdefault(cell.name, Contender([])).runs.append((cell, trials[cell.key]))
        if refusal := self.contenders[reference].refusal:
            raise UserError(f"reference={reference} has no scores, so choose another: {refusal}")
        self.results = {name: one.results() for name, one in self.contenders.items() if not one.refusal}
        self.horizon = self.contenders[reference].runs[0][1].horizon
        # How many neighbouring origins share a target.
        self._overlap = math.ceil(self.horizon / stride(self.task.panel.sites[0].frequency))
        # Zeros leave MAPE undefined, and a constant history MASE.
        self.metric = max(("mape", "mase"), key=lambda metric: len(self._defined(metric)))
        self.sites = self._defined(self.metric)
        if not self.sites:
            raise UserError("no site has a defined error under every contender; bring more history, or move test_start")
        self.origins = max(len(self.results[reference][0][site].times) for site in self.sites)

    @cached_property
    def by_site(self) -> pd.DataFrame:
        """Each contender's scores at each site, averaged over the seeds."""
        rows = [
            {"name": name, "site": site, **seed[site].scores}
            for name, seeds in self.results.items()
            for seed in seeds
            for site in self.sites
        ]
        return pd.DataFrame(rows).groupby(["name", "site"], sort=False, as_index=False).mean(skipna=False)

    @property
    def runs(self) -> pd.DataFrame:
        """A row for each contender and seed: its mean scores, its costs, and its settings under dotted names."""
        rows = []
        for name, seeds in self.results.items():
            contender = self.contenders[name]
            cells = {cell.settings.seed: cell for cell, _ in contender.runs}
            for (seed, cell), sites in zip(cells.items(), seeds, strict=True):
                scores = pd.DataFrame([sites[site].scores for site in self.sites]).mean(skipna=False)
                settings = flattened(resolved(cell.settings.anywhere()), depth=2)
                shown = {key: value for key, value in settings.items() if key.partition(".")[0] not in _NOT_IN_RUNS}
                rows.append({"name": name, "seed": seed, **scores, **contender.costs(seed), **loose(shown)})
        return pd.DataFrame(rows)

    @property
    def history(self) -> pd.DataFrame:
        """The rounds of each contender's backtest, for each seed and fold."""
        folds = self.task.folds or ((),)
        tables = [
            history.table({"backtest": trial.history} if trial.history else {})
            .drop(columns="phase")
            .assign(name=name, seed=cell.settings.seed, fold=at % len(folds))
            for name, contender in self.contenders.items()
            for at, (cell, trial) in enumerate(contender.runs)
        ]
        return pd.concat(tables).set_index(["name", "seed", "fold"]).reset_index()

    @property
    def leaking(self) -> list[str]:
        return [name for name, one in self.contenders.items() if one.runs[0][0].leaks]

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Tests of the contenders in pairs, corrected for the number of pairs."""
        table = pd.DataFrame(combinations(self.results, 2), columns=["first", "second"])
        for suffix in "", "_1":
            losses = self._losses(self.results, suffix)
            tests = [self._test(losses[first], losses[second], suffix) for first, second in combinations(losses, 2)]
            table[f"difference{suffix}"] = [test.mean for test in tests]
            table[f"p_alone{suffix}"] = [test.p for test in tests]
            table[f"p{suffix}"] = significance.holm(table[f"p_alone{suffix}"])
        return table

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """A row for each contender, the best first. Those that refused follow, and those that leak come last."""
        metric, losses = self.metric, self._losses(self.results, "")
        table = self.by_site.drop(columns="site").groupby("name", sort=False).mean(skipna=False)
        errors = self.by_site.pivot(index="site", columns="name", values=metric)
        means = {name: loss.mean(axis=0) for name, loss in losses.items()}
        table["seed_sd"] = pd.DataFrame({name: loss.mean(axis=1) for name, loss in losses.items()}).std()
        table["skill"] = 1 - table[metric] / (table[metric][NAIVE] or np.nan)
        table[["skill_low", "skill_high"]] = [
            significance.skill_interval(mean, means[NAIVE], self._overlap) for mean in means.values()
        ]
        table["worst_site"], table["worst_error"] = errors.idxmax(), errors.max()
        table["wins"] = errors.lt(errors[self.reference], axis=0).sum()
        table = table.assign(**self._against_reference(self.results, ""))
        honest = [name for name in means if name not in self.leaking]
        chances = significance.confidence_set(np.stack([means[name] for name in honest]), self._overlap)
        table["p_best_set"] = pd.Series(chances, honest)
        table["in_best_set"] = ~(table["p_best_set"] < significance.LEVEL) & table.index.isin(honest)
        networks = {name: self.contenders[name].results(network=True) for name in self.results}
        networks = {name: seeds for name, seeds in networks.items() if all(seeds)}
        for suffix in ("", "_1") if networks else ():
            bare = self._losses(networks, suffix)
            table[f"network_{metric}{suffix}"] = pd.Series({name: loss.mean() for name, loss in bare.items()})
        if self.reference in networks:
            table = table.assign(**self._against_reference(networks, "network_"))
        table = table.join(pd.DataFrame({name: self.contenders[name].costs() for name in self.results}).T)
        counts = dict.fromkeys(("wins", "rounds", "bytes", "bytes_down", "bytes_up"), "Int64")
        table = table.astype(counts | {"in_best_set": "boolean"})
        refusals = pd.Series({name: one.refusal for name, one in self.contenders.items()}, name="refusal")
        table = table.join(refusals, how="right")
        table["leaks"] = table.index.isin(self.leaking)
        return table.sort_values(["leaks", metric], kind="stable").rename_axis("name").reset_index()

    @property
    def notes(self) -> list[str]:
        said: dict[str, dict[str, None]] = {}
        for name, contender in self.contenders.items():
            for note in (note for _, trial in contender.runs for note in trial.notes):
                said.setdefault(note, {})[name] = None
        notes = [note if len(by) == len(self.results) else f"{listed(by)}: {note}" for note, by in said.items()]
        models = {name: one.runs[0][0].settings.model.name for name, one in self.contenders.items()}
        if {*models.values()} - {models["local"], *BASELINE_MODELS}:
            notes.append(f"local and centralized are model={models['local']}, at each site alone and on pooled data")
        if unscored := [site for site in self.task.scored if site not in self.sites]:
            notes.append(f"{listed(unscored)}: left out of all scores, as some contender has no defined error there")
        looks = significance.separate_errors(self.origins, self._overlap)
        if looks < FEW_LOOKS:
            held = f"only {looks}" if looks > 1 else "hardly any"
            notes.append(
                f"{self.origins} origins hold {held} separate errors over {self.horizon} leads, so even a large "
                "difference may not be significant; lengthen the test window, or lower horizon"
            )
        return notes

    def _defined(self, metric: str) -> list[str]:
        """The sites where `metric` is defined for the naive forecast, so that no contender sheds one by failing."""
        runs = [seed for seeds in self.results.values() for seed in seeds]
        everywhere = [site for site in self.task.scored if all(site in run for run in runs)]
        naive = self.results[NAIVE]
        return [site for site in everywhere if all(np.isfinite(run[site].scores[metric]) for run in naive)]

    def _losses(self, results: Mapping[str, BySeed], suffix: str) -> dict[str, Array]:
        """Each contender's loss (seeds, origins) over all sites, scaled so that its mean is the leaderboard's."""
        losses = {name: np.zeros((len(seeds), self.origins)) for name, seeds in results.items()}
        for name, seeds in results.items():
            for row, seed in zip(losses[name], seeds, strict=True):
                # Every site's origins start at the cutoff, so they line up whatever its dates or its end.
                for terms in (seed[site].terms[self.metric + suffix] for site in self.sites):
                    row[: len(terms)] += terms * self.origins / len(self.sites)
        return losses

    def _test(self, first: Array, second: Array, suffix: str) -> significance.Difference:
        return significance.diebold_mariano(first, second, 1 if suffix else self._overlap)

    def _against_reference(self, results: Mapping[str, BySeed], prefix: str) -> dict[str, pd.Series]:
        columns = {}
        for suffix in "", "_1":
            losses = self._losses(results, suffix)
            reference = losses[self.reference]
            ratios = {name: loss.mean() / (reference.mean() or np.nan) for name, loss in losses.items()}
            p = {name: self._test(losses[name], reference, suffix).p for name in losses if name != self.reference}
            columns[f"{prefix}ratio{suffix}"] = pd.Series(ratios)
            columns[f"{prefix}p{suffix}"] = pd.Series(significance.holm([*p.values()]), list(p))
        return columns
