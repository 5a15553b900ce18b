"""`--multirun`: a command for each combination of the values that its settings list."""

import math
from collections.abc import Callable, Sequence
from itertools import islice, product
from pathlib import Path

import pandas as pd
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from fedcarbon.cli import display, overrides
from fedcarbon.common.errors import UserError
from fedcarbon.conf.files import with_file
from fedcarbon.conf.settings import Tree, parse
from fedcarbon.state import digest
from fedcarbon.storage import spreadsheets
from fedcarbon.storage.folder import destination
from fedcarbon.storage.results import Run

MOST_JOBS = 10_000


def sweep(name: str, command: Callable[[Tree], object], arguments: Sequence[str]) -> None:
    """Runs the jobs in turn, in numbered folders below `output`, beside which `sweep.csv` lists them."""
    options = [_choices(argument) for argument in arguments]
    if math.prod(map(len, options)) > MOST_JOBS:
        raise UserError(f"this sweep has over {MOST_JOBS:,} jobs; list fewer values")
    swept = [at for at, own in enumerate(options) if len(own) > 1]
    if any(arguments[at].startswith("output=") for at in swept):
        raise UserError("output is the whole sweep's folder; name one")
    jobs = [(words, with_file(overrides.tree(words))) for words in product(*options)]
    if name == "run":
        for _, tree in jobs:  # so that a mistake in the last job does not wait for the others
            parse(tree)
    folder, rows = destination(jobs[0][1].get("output"), "multirun", digest([name, *arguments])), []
    for number, (words, tree) in enumerate(jobs):
        display.say(f"Job {number} ({number + 1} of {len(jobs)}): {' '.join(words[at] for at in swept)}")
        command(tree | {"output": str(folder / str(number))})
        settings = dict(words[at].split("=", 1) for at in swept)
        rows.append({"job": number, **settings, **_scores(folder / str(number))})
        spreadsheets.write(pd.DataFrame(rows), folder / "sweep.csv")
    display.say(f"All {len(jobs)} jobs are listed in {folder / 'sweep.csv'}")


def _choices(argument: str) -> list[str]:
    """`a=1,2` and `a=range(1,3)` give `a=1` and `a=2`. What is no sweep in Hydra's grammar stays as it is."""
    key, _, text = argument.partition("=")
    try:
        parsed = OverridesParser.create().parse_override(f"key={text}")
        values = [*islice(parsed.sweep_string_iterator(), MOST_JOBS + 1)] if parsed.is_sweep_override() else None
    except HydraException:
        return [argument]
    if values == []:
        raise UserError(f"{argument} lists no value; give at least one")
    return [f"{key}={value}" for value in values] if values else [argument]


def _scores(folder: Path) -> dict[str, float]:
    """The mean scores of a job that has them."""
    summary = Run(folder).info.get("summary")
    return summary if isinstance(summary, dict) else {}
