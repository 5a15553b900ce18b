"""The report of a run, an update or a forecast."""

import math
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from fedcarbon.answers.collection import Answers
from fedcarbon.evaluation.forecasts import ForecastResult
from fedcarbon.report import answer_sections, backtests, learning, opening, trust, wording
from fedcarbon.report.page import render
from fedcarbon.report.wording import Info

# These keep the page small, whatever the number of sites.
POINTS = 30_000  # over all the sites' charts
MOST_SITES = 1000  # in a table, or with charts of their own


def write(path: Path, info: Info, tests: Iterable[ForecastResult], answers: Answers) -> dict[str, Any]:
    """Writes the page, and returns what it adds to `run.json`. The `tests` are read once, one at a time."""
    most = int(np.clip(POINTS // max(len(answers.forecasts), 1), POINTS // MOST_SITES, 500))
    quantity, ranked = answers.quantity, [one.site for one in answers.outlooks]
    tested = {one.site: backtests.tested(info, one, answers.timelines.get(one.site), quantity, most) for one in tests}
    gains = {site: one.gain for site, one in tested.items() if math.isfinite(one.gain)}
    added: dict[str, Any] = {"yardstick": backtests.yardstick(info, tested), "sharing_gain": gains}
    info = {**info, **added}
    test = trust.test(info)
    lines = opening.direction(info, answers, test.get("narrow", False))
    questions = opening.questions(info, answers) | {"How sure are we?": trust.certainty(info)}
    questions["Did federating help?"] = trust.federation(info)
    sites = [
        (
            site,
            [
                site in answers.forecasts and answer_sections.forecast_chart(info, answers, site, most),
                site in tested and tested[site].chart,
            ],
        )
        for site in islice(dict.fromkeys([*ranked, *tested]), MOST_SITES)
    ]
    context: dict[str, Any] = {
        "most": MOST_SITES,
        "quantity": quantity,
        "setup": wording.setup(info),
        "step": wording.step(info),
        "unitless": any(one.total.unit is None for one in answers.outlooks),
        "direction": lines,
        "questions": questions,
        "levels": answer_sections.levels(info, answers.outlooks),
        "change_chart": answer_sections.change_chart(info, answers.outlooks),
        "totals": answer_sections.totals(info, answers),
        "moves": answer_sections.moves(answers.changes),
        "revisions": answer_sections.revisions(answers.revisions),
        "splits": answer_sections.splits(answers.outlooks),
        "sites": sites,
        "scores": info["summary"] and wording.scores(info),
        "gains": learning.gain_chart(gains),
        "errors": backtests.error_charts(info, tested) if tested else [],
        "calibration": backtests.calibration_charts(info, tested) if tested else [],
        "learning": learning.charts(info, [site for site in ranked if site in info["insights"]]),
    }
    render("run.html", path, **wording.about(info), info=info, **context)
    return added | {"answer": lines, "questions": questions, "test": test}
