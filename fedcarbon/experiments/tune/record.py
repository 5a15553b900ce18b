"""A tuning's folder: `trials.csv`, the best settings, `run.json` and the report."""

import shlex
from dataclasses import asdict

from fedcarbon.common.wording import listed
from fedcarbon.conf.algorithms import algorithm_of
from fedcarbon.conf.files import repeatable
from fedcarbon.conf.machines import MACHINE_KEYS
from fedcarbon.conf.settings import Tree
from fedcarbon.datasets.series import Panel
from fedcarbon.evaluation.anomalies import panel_notes
from fedcarbon.evaluation.tables import anomaly_table
from fedcarbon.experiments.tune.command_line import overrides
from fedcarbon.experiments.tune.validation import Validation, moment
from fedcarbon.report import tuning_page
from fedcarbon.storage.output import Draft
from fedcarbon.storage.provenance import loose, plain, write_yaml
from fedcarbon.tuning.search import Search
from fedcarbon.tuning.space import Range, Space


def write(draft: Draft, validation: Validation, found: Search, space: Space, panel: Panel) -> None:
    """Writes the best settings and the report, and hands the trials and records to `draft`."""
    folder, past, request = draft.folder, validation.past, validation.request
    best, summaries, metric = found.trials.index(found.best), validation.summaries, validation.metric
    usual = summaries[0].notes
    notes = ["; ".join(note for note in summary.notes if note not in usual) for summary in summaries]
    trials = found.table().rename(columns={"loss": metric}).assign(notes=notes)
    draft.tables |= {"trials": trials, "anomalies": anomaly_table(panel.sites)}

    settings = _portable(request.changed(found.best.values) | {"test_start": moment(past.stop)})
    source = {"data": settings["data"] | {"path": "FILE"}} if request.settings.data.source == "frame" else {}
    command = shlex.join(["fedcarbon", "run", *overrides(settings | source)])
    write_yaml(folder / "best.yaml", settings)
    (folder / "best.sh").write_text(f'{command} "$@"\n', "utf-8")

    info = {
        "data": {
            "source": panel.source,
            "synthetic": panel.synthetic,
            "citation": panel.citation,
            "fingerprint": past.fingerprint,
            "notes": panel_notes(panel),
        },
        "model": request.settings.model.name,
        "mode": algorithm_of(request.settings).mode,
        "tuner": asdict(request.options.tuner),
        "space": {name: str(dimension) for name, dimension in space.items()},
        "window": {"start": moment(past.start), "stop": moment(past.stop)},
        "metric": metric,
        "trials": len(found.trials),
        "best_trial": best,
        **{
            name: {
                "values": found.trials[at].values,
                "loss": found.trials[at].loss,
                "sites": {site: summaries[at].scores.get(site, {}).get(metric) for site in validation.sites},
            }
            for name, at in (("defaults", 0), ("best", best))
        },
        "run": command,
        "notes": [*_remarks(validation, found, panel), *dict.fromkeys([*usual, *summaries[best].notes])],
    }
    draft.info = plain(info)
    tuner = request.options.tuner
    draft.config = repeatable(request.tree) | asdict(request.options) | {"tuner": {"name": tuner.name, **tuner.options}}
    ranges = [name for name, dimension in space.items() if isinstance(dimension, Range)]
    tuning_page.write(draft.report, draft.info, trials, ranges)


def _portable(tree: Tree) -> Tree:
    """Plain values, without the folder, the machines and the mark of a frame."""
    tree = loose({key: tree[key] for key in tree if key not in ("output", *MACHINE_KEYS)})
    data = tree.get("data") or {}
    if data.get("source") == "frame":
        tree["data"] = {key: value for key, value in data.items() if key not in ("source", "path")}
    return tree


def _remarks(validation: Validation, found: Search, panel: Panel) -> list[str]:
    remarks, count = [], len(found.trials)
    if failed := found.failed:
        remarks.append(f"{len(failed)} of {count} trials failed, as trials.csv shows; the first: {failed[0].failure}")
    if count < validation.request.options.trials:
        remarks.append(f"the search ended after {count} trials, as the tuner had nothing new to try")
    if unscored := [site.name for site in panel.sites if site.name not in validation.sites]:
        remarks.append(f"{listed(unscored)}: no score in the validation window, and so no say in the choice")
    return remarks
