"""What the commands print. Users' text is never read as markup, and a pipe gets plain lines."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table

from fedcarbon.report.wording import Info, about, printable, scores, setup

if TYPE_CHECKING:
    from fedcarbon import api
    from fedcarbon.api.inspection import Inspection
    from fedcarbon.experiments.benchmark.command import Comparison
    from fedcarbon.storage.results import Run

MOST_SITES, MOST_NOTES = 20, 8


@contextmanager
def progress() -> Iterator[api.Progress]:
    console = Console(stderr=True)
    columns = TextColumn("{task.description:<26}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("reading", total=1.0001)
        yield lambda activity, done: bar.update(task, description=printable(activity), completed=done)


def results(run: Run) -> None:
    """Prints what `run`, `update` or `forecast` found."""
    info = run.info
    say(setup(info))
    if info["summary"]:
        metric, headings, rows = scores(info)
        say(f"Errors in the backtest, as {metric}:")
        narrow = [at for at, heading in enumerate(headings) if not heading.startswith(("Which", "R2"))]
        shown = rows if len(info["scores"]) <= MOST_SITES else rows[-1:]
        table([headings[at] for at in narrow], ([row[at] for at in narrow] for row in shown))
    if info["answer"]:
        say(" ".join(info["answer"]))
    for question, words in info["questions"].items():
        say(f"{question} {words}")
    if "unreviewed" in info:
        say(f"Note: {info['unreviewed']}")
    remarks(info)
    location(run)


def leaderboards(comparison: Comparison) -> None:
    """Prints each case of a benchmark."""
    from fedcarbon.report import benchmark_page

    info = comparison.info
    for name, board in comparison.leaderboard.groupby("case", sort=False):
        facts = info["cases"][name]
        prefix = f"{name}: " if len(info["cases"]) > 1 else ""
        say(prefix + benchmark_page.setup(facts))
        table(*benchmark_page.table(board, facts["metric"], info["reference"]))
        for refusal in benchmark_page.refusals(board):
            say(refusal)
        say(benchmark_page.verdict(board, facts["metric"], info["reference"]))
    remarks(info)
    if info["cells"]["reused"]:
        say(f"{info['cells']['reused']} of {info['cells']['all']} cells were done already, and were not run again.")
    location(comparison)


def tuning(run: Run) -> None:
    """Prints the best settings of a search, and the command that runs them."""
    from fedcarbon.report import tuning_page

    say(tuning_page.setup(run.info))
    table(*tuning_page.choice(run.info))
    say(tuning_page.verdict(run.info))
    remarks(run.info)
    location(run)
    say("To test these settings, and forecast with them:")
    say(f"  {run.info['run']}")


def summary(run: Run) -> None:
    """Prints the lines and tables that a command on drivers left in `run.json`."""
    for block in run.info["summary"]:
        if isinstance(block, str):
            say(block)
        else:
            table(block["headings"], block["rows"])
    _notes(run.info["notes"], "run.json")
    location(run)


def location(run: Run) -> None:
    here = Path.cwd()
    folder = run.folder.relative_to(here) if run.folder.is_relative_to(here) else run.folder
    say(f"Results in {folder}: {', '.join(name for name in run.info['files'] if name not in ('sites', 'cells'))}")


def remarks(info: Info) -> None:
    _notes(about(info)["notes"], "The report")
    if info["data"]["citation"]:
        say(f"Please cite: {info['data']['citation']}")


def _notes(notes: Sequence[str], holder: str) -> None:
    for note in notes[:MOST_NOTES]:
        say(f"Note: {note}")
    if len(notes) > MOST_NOTES:
        say(f"{holder} has {len(notes) - MOST_NOTES} more notes.")


def inspection(found: Inspection, output: str | None) -> None:
    say(f"{found.source}: {len(found.sites):,} sites, {len(found.series):,} points, {found.frequency}")
    sites = found.sites.astype(object).fillna("")
    rows = ([str(cell).removesuffix(" 00:00:00") for cell in row] for row in sites.itertuples(index=False))
    table(list(sites.columns), rows)
    for note in found.notes:
        say(f"Note: {note}")
    if found.citation:
        say(f"Please cite: {found.citation}")
    if output:
        say(f"The observed points are in {output}/series.csv")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    first, *others = map(_printable, headings)
    # Folded, since an ellipsis would hide part of a figure.
    columns = Column(first, overflow="fold"), *(Column(other, justify="right", overflow="fold") for other in others)
    grid = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*map(_printable, row))
    _console().print(grid)


def say(text: str) -> None:
    _console().print(_printable(text), soft_wrap=True)


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 1000)


def _printable(text: Any) -> str:
    """The text without control codes, and with escapes for any letters that the output's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    return printable(str(text)).encode(encoding, "backslashreplace").decode(encoding)
