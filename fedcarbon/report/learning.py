"""Charts of what the model learned, and of what federating did for each site."""

import pandas as pd

from fedcarbon.report import wording
from fedcarbon.report.charts import Bars, Chart, Heatmap, Line, Lines
from fedcarbon.report.wording import Info

MOST_ROWS = 30  # in a chart
EVEN = 1.2  # the largest share of attention over the smallest
WEIGHTS = {
    "weight_shared": "Shared regression",
    "weight_own": "Own regression",
    "weight_plain": "Plain forecast",
    "weight_last": "Last value",
    "weight_theta": "Theta",
    "weight_seasonal_naive": "Last season",
    "weight_recent": "Latest days' regression",
    "weight_less_recent": "Recent weeks' regression",
    "network": "Network",
    "trees": "Shared trees",
    "own_trees": "Own trees",
}


def charts(info: Info, sites: list[str]) -> list[Chart | None]:
    """Convergence, reliance and attention, each if the model has it. `sites` has the largest first."""
    insights = pd.DataFrame([info["insights"][site] for site in sites], sites)
    return [_convergence(info), _reliance(insights), _attention(info, insights)]


def gain_chart(gains: dict[str, float]) -> Chart | None:
    """The share of each site's error in the test that the other sites took away."""
    if not gains:
        return None
    ranked, half = sorted(gains, key=gains.__getitem__, reverse=True), MOST_ROWS // 2
    caption = "How much lower each site's error was in the test than without the other sites."
    if len(ranked) > MOST_ROWS:
        ranked, caption = ranked[:half] + ranked[-half:], f"{caption} These are the {half} sites at each end."
    saved = {"Error saved (%)": [100 * gains[site] for site in ranked]}
    return Bars("Each site's gain from federating", ranked, saved, x_title="Error saved (%)", caption=caption)


def _convergence(info: Info) -> Chart | None:
    lines, done = [], 0
    for phase, losses in info["losses"].items():
        lines.append(Line(f"{phase.capitalize()} fit", range(done + 1, done + len(losses) + 1), losses))
        done += len(losses)
    caption = "The network's loss on its training data. The final fit trains on through the test window."
    return Lines("Convergence", lines, x_title="Round", y_title="Loss", caption=caption) if done else None


def _reliance(insights: pd.DataFrame) -> Chart | None:
    weights = insights.filter(list(WEIGHTS)).rename(columns=WEIGHTS).head(MOST_ROWS)
    weights = weights.loc[:, weights.any()]
    caption = "The weight that a site gives to each forecast that it combines, and to each correction of them."
    caption += f" These are the {MOST_ROWS} largest sites." if len(insights) > MOST_ROWS else ""
    title = "What each site leans on"
    return None if weights.empty else Heatmap(title, weights.index, weights.columns, weights, "Weight", caption=caption)


def _attention(info: Info, insights: pd.DataFrame) -> Chart | None:
    shares = 100 * insights.filter(like="attention_")
    if shares.empty:
        return None
    ages, step = [int(name.removeprefix("attention_")) for name in shares.columns], wording.step(info)
    caption = f"The share of its attention that each earlier {step} gets, and the range over the sites."
    if shares.max().max() < EVEN * shares.min().min():
        caption += " Here it is nearly even: on average no part of the recent past is favoured."
    lines = [Line("Mean", ages, shares.mean(), shares.min(), shares.max())]
    title, back = "What the network attends to", f"{step.capitalize()}s back"
    return Lines(
        title, lines, from_zero=True, band="Range over the sites", x_title=back, y_title="Share (%)", caption=caption
    )
