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

from fedcarbon.report.wording import Info, about, figure, printable, scores, setup

if TYPE_CHECKING:
    from fedcarbon import api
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
    info = run.info
    say(setup(info))
    if info["scores"]:
        metric, headings, rows = scores(info)
        say(f"Backtest {metric}:")
        table(headings, rows if len(info["scores"]) <= MOST_SITES else rows[-1:])
    if answer := info.get("answer"):
        say(" ".join(answer))
    if review := info.get("review"):
        errors = f"MAPE {figure(review['mape'])}% (naive {figure(review['naive_mape'])}%)"
        inside = figure(review["coverage"], "coverage")
        points = f"{review['points']:,} point{'s' * (review['points'] > 1)}"
        say(f"The earlier forecast, on {points} since: {errors}, {inside} in the interval")
    if "unreviewed" in info:
        say(f"Note: {info['unreviewed']}")
    remarks(info)
    location(run)


def location(run: Run) -> None:
    here = Path.cwd()
    folder = run.folder.relative_to(here) if run.folder.is_relative_to(here) else run.folder
    say(f"Results in {folder}: {', '.join(name for name in run.info['files'] if name not in ('sites', 'cells'))}")


def remarks(info: Info) -> None:
    notes = about(info)["notes"]
    for note in notes[:MOST_NOTES]:
        say(f"Note: {note}")
    if len(notes) > MOST_NOTES:
        say(f"The report has {len(notes) - MOST_NOTES} more notes.")
    if citation := info["data"]["citation"]:
        say(f"Please cite: {citation}")


def inspection(found: api.Inspection, output: str | None) -> None:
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
    """Escapes stand for the letters that the output's encoding lacks, as a pipe's may on Windows."""
    encoding = sys.stdout.encoding or "utf-8"
    return printable(str(text)).encode(encoding, "backslashreplace").decode(encoding)
