"""What `benchmark` prints."""

from fedcarbon.cli.display import location, remarks, say, table
from fedcarbon.experiments.benchmark.command import Comparison
from fedcarbon.report import benchmark_page


def show(comparison: Comparison) -> None:
    info = comparison.info
    for name, board in comparison.leaderboard.groupby("case", sort=False):
        facts = info["cases"][name]
        say(f"{name}: " * (len(info["cases"]) > 1) + benchmark_page.setup(facts))
        table(*benchmark_page.table(board, facts["metric"], info["reference"]))
        for refusal in benchmark_page.refusals(board):
            say(refusal)
        say(benchmark_page.verdict(board, facts["metric"], info["reference"]))
    remarks(info)
    if reused := info["cells"]["reused"]:
        say(f"{reused} of {info['cells']['all']} cells were done already, and were not run again.")
    location(comparison)
