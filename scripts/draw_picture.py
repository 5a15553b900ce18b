"""Draws the README's picture from a run's report, with Chromium.

fedcarbon run data=carbon_monitor test_start=2024-01-01 output=world
python scripts/draw_picture.py world "United States" docs/forecast.png
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

CREDIT = "Daily emissions in MtCO2, with 80% bands. Data: Carbon Monitor (Liu et al., Scientific Data 7, 392, 2020)."
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def main(run: str, site: str, picture: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1100, "height": 800}, device_scale_factor=1.3, offline=True)
        page.goto(Path(run, "report.html").resolve().as_uri())
        page.add_style_tag(content="button, .finder { display: none } .charts { padding: 0 1rem }")
        charts = page.locator(".gallery .charts").filter(has=page.get_by_text(f"{site}: forecast", exact=True))
        credit = "{ className: 'quiet', textContent, style: 'grid-column: 1 / -1; max-width: none' }"
        charts.evaluate(
            f"(row, textContent) => row.append(Object.assign(document.createElement('p'), {credit}))", CREDIT
        )
        charts.evaluate(
            "(row) => Promise.all([...row.querySelectorAll('.plot')].map((plot) => draw(plot))).then(() => 0)"
        )
        charts.screenshot(path=picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
