"""A benchmark's leaderboard as a LaTeX table."""

import re
from collections.abc import Sequence

import pandas as pd

from fedcarbon.experiments.benchmark.standings import Standings

_SPECIAL = {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{sign: "{" + sign + "}" for sign in "[*"},  # which would be read as part of the \\ before them
}


def table(cases: Sequence[Standings], notes: Sequence[str]) -> str:
    """A row for each contender and a column for each case, with the `notes` as comments. It needs booktabs."""
    columns = [_column(case) for case in cases]
    names = dict.fromkeys(name for case in cases for name in case.contenders)
    headings = [f"{_escaped(case.task.name)} ({case.metric.upper()})" for case in cases]
    rows = [[_escaped(name), *(column.get(name, "--") for column in columns)] for name in names]
    comments = ["Mean error and its standard deviation over the seeds. The least is bold.", *notes]
    lines = [
        *(f"% {' '.join(comment.split())}" for comment in comments),
        rf"\begin{{tabular}}{{l{'r' * len(cases)}}}",
        r"\toprule",
        " & ".join(["", *headings]) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _column(case: Standings) -> dict[str, str]:
    board = case.leaderboard.query("refusal == ''").set_index("name")
    errors, cells = board[case.metric].round(3), {}
    for name, error in errors.items():
        is_best = error == errors[~board["leaks"]].min() and not board["leaks"][name]
        mean, deviation = rf"\mathbf{{{error:.3f}}}" if is_best else f"{error:.3f}", board["seed_sd"][name]
        cells[str(name)] = f"${mean}$" if pd.isna(deviation) else rf"${mean} \pm {deviation:.3f}$"
    return cells


def _escaped(text: str) -> str:
    return re.sub(r"\S", lambda found: _SPECIAL.get(found[0], found[0]), " ".join(text.split()))
