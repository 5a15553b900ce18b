"""Figures for a paper, from a benchmark's history."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

import pandas as pd

from fedcarbon.common.errors import UserError, choices

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AXES = {
    "round": "Round",
    "simulated_seconds": "Simulated seconds",
    "seconds": "Seconds",
    "bytes_up": "Bytes from the sites",
    "bytes_down": "Bytes to the sites",
}
LOSSES = {"validation_loss": "Validation loss", "train_loss": "Training loss"}
_DASHES = ("-", "--", ":", "-.")
_COLOURS = 10  # in Matplotlib's cycle


def curves(history: pd.DataFrame, x: str, y: str, names: Sequence[str] | None) -> "Figure":
    """The loss `y` against the running total of `x`, with a panel for each case and a line for each of `names`."""
    known = list(history["name"].unique())
    for given, valid in ((x, AXES), (y, LOSSES), *((name, known) for name in names or ())):
        if given not in valid:
            raise UserError(f"cannot plot {given!r}; {choices(given, valid)}")
    if history[y].isna().all():
        raise UserError(f"this benchmark has no {y}; plot another, or use a model that validates, such as mlp")
    if not find_spec("matplotlib"):
        raise UserError("figures need an extra; pip install '.[figures]'")
    from matplotlib.figure import Figure

    if x != "round":
        history = history.assign(**{x: history.groupby(["case", "name", "seed", "fold"])[x].cumsum()})
    cases = history.dropna(subset=[x, y]).groupby("case", sort=False)
    figure, lines = Figure((1.5 + 4 * cases.ngroups, 3.2), layout="constrained"), {}
    for panel, (case, rows) in zip(figure.subplots(1, cases.ngroups, squeeze=False)[0], cases, strict=True):
        for at, name in enumerate(names or known):
            rounds = rows[rows["name"] == name].groupby("round")
            middle, colour = rounds[[y]].mean().assign(x=rounds[x].mean()), f"C{at % _COLOURS}"
            if middle["x"].any():  # sites on their own send no bytes
                (lines[name],) = panel.plot(
                    middle["x"], middle[y], _DASHES[at // _COLOURS % len(_DASHES)], color=colour
                )
                panel.fill_between(middle["x"], rounds[y].min(), rounds[y].max(), color=colour, alpha=0.15, linewidth=0)
        panel.set(xlabel=AXES[x], ylabel=LOSSES[y], title=_as_text(str(case)) if cases.ngroups > 1 else "")
    figure.legend(
        [*lines.values()], [*map(_as_text, lines)], loc="outside right upper", frameon=False, fontsize="small"
    )
    return figure


def _as_text(label: str) -> str:
    """Escapes dollar signs, between which Matplotlib would read a formula."""
    return label.replace("$", r"\$")
