"""What `benchmark` prints."""

from fedcarbon.benchmark.command import Comparison
from fedcarbon.cli.display import MOST_NOTES, _print, _table
from fedcarbon.report import benchmark_page


def show(comparison: Comparison) -> None:
    info = comparison.info
    for name, board in comparison.leaderboard.groupby("case", sort=False):
        facts = info["cases"][name]
        _print(f"{name}: " * (len(info["cases"]) > 1) + benchmark_page.setup(facts))
        _table(*benchmark_page.table(board, facts["metric"], info["reference"], brief=True))
        for line in (
            *benchmark_page.refusals(board),
            benchmark_page.verdict(board, facts["metric"], info["reference"]),
        ):
            _print(line)
    notes = [*info["notes"], *info["data"]["notes"]]
    for note in notes[:MOST_NOTES]:
        _print(f"Note: {note}")
    if len(notes) > MOST_NOTES:
        _print(f"The report has {len(notes) - MOST_NOTES} more notes.")
    if citation := info["data"]["citation"]:
        _print(f"Please cite: {citation}")
    if reused := info["cells"]["reused"]:
        _print(f"{reused} of {info['cells']['all']} cells were done already, and were not run again.")
    _print(f"Results in {comparison.folder}: {', '.join(name for name in info['files'] if name != 'cells')}")
