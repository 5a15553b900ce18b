"""The pages in Chromium. The `opened` fixture fails any test whose page logs an error or asks for another file."""

import re
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from jinja2 import ChoiceLoader, DictLoader, PackageLoader
from pages import AWKWARD, write_page
from panels import QUICK, single, table

import fedcarbon
from fedcarbon.report import charts, page
from fedcarbon.report.wording import printable

DRAWN = ".plot .main-svg:first-child"
LONG = "Northern Region Combined Heat and Power"
DRAW_ALL = "Promise.all(visible().map((plot) => draw(plot))).then(() => null)"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return write_page(tmp_path_factory.mktemp("report") / "report.html", ["North", "South"])


@pytest.fixture
def drawn(opened, tmp_path, monkeypatch):
    """Opens a page of nothing but the given charts."""
    own = DictLoader({"kinds": '{% extends "base.html" %}{% block content %}{{ ui.charts(kinds) }}{% endblock %}'})
    monkeypatch.setattr(page, "PackageLoader", lambda package: ChoiceLoader([own, PackageLoader(package)]))

    def draw(kinds, **options):
        page.render("kinds", tmp_path / "kinds.html", kinds=kinds)
        shown = opened(tmp_path / "kinds.html", **options)
        shown.evaluate(DRAW_ALL)
        return shown

    return draw


def first_forecast(shown):
    figure = shown.locator("figure", has_text="North: forecast")
    figure.scroll_into_view_if_needed()
    figure.locator(DRAWN).wait_for()
    return figure


def test_a_tooltip_holds_only_its_own_date_s_values(opened, report):
    shown = opened(report)
    figure = first_forecast(shown)
    box = figure.locator(".plot").bounding_box()
    for day, words in ("03-31", ["31 March 2024", "Actual"]), ("04-01", ["1 April"]), ("04-03", ["3 April"]):
        x = figure.locator(".plot").evaluate(
            "({ _fullLayout: { xaxis } }, day) => xaxis._offset + xaxis.d2p(day)", f"2024-{day}"
        )
        shown.mouse.move(box["x"] + x, box["y"] + box["height"] / 2)
        told = figure.locator(".hoverlayer", has_text=words[0]).text_content()
        assert ("Actual" in told, "Forecast" in told) == ("Actual" in words, "Actual" not in words)


def test_on_a_phone_the_first_column_stays_and_the_page_scrolls_again_after_reset(opened, report):
    shown = opened(report, width=360, has_touch=True, is_mobile=True)
    scroller = shown.locator(".scroll:has(table)").last
    left = scroller.locator("td").first.bounding_box()["x"]
    assert scroller.evaluate("(box) => { box.scrollLeft = 999; return box.scrollLeft }") > 0
    assert scroller.locator("td").first.bounding_box()["x"] == pytest.approx(left, abs=1)
    figure, touch = first_forecast(shown), shown.context.new_cdp_session(shown)

    def scrolled_by_a_swipe():
        box, before = figure.locator(".nsewdrag").bounding_box(), shown.evaluate("scrollY")
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        for kind, up in ("touchStart", 0), ("touchMove", 20), ("touchMove", 40), ("touchMove", 60):
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y - up}]})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        shown.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        return shown.evaluate("scrollY") > before

    figure.get_by_role("button", name="Zoom").tap()
    assert not scrolled_by_a_swipe()
    figure.get_by_role("button", name="Reset").tap()
    assert scrolled_by_a_swipe()


def test_the_keyboard_sorts_tables_and_reads_a_chart_that_was_never_scrolled_to(opened, report):
    shown = opened(report)
    table = shown.locator("table").first
    for first in "North", "South":
        table.get_by_role("button", name="Site").press("Enter")
        assert table.locator("td").first.inner_text() == first
    assert shown.locator(".plot[tabindex='0']").count() == shown.locator("figure").count()
    figure = shown.locator("figure", has_text="North: forecast")
    figure.locator(".plot").press("End")
    assert figure.locator("output").inner_text().startswith("28 April 2024; Forecast: ")


def test_the_search_ignores_accents_and_spaces_and_print_has_the_hidden_sites(opened, tmp_path):
    names = ["Côte d'Ivoire", "São Tomé", "Plant"]
    shown = opened(write_page(tmp_path / "report.html", names), color_scheme="dark")
    assert shown.get_by_role("searchbox").bounding_box()["y"] < 200
    for typed, name in ("cote divoire", names[0]), (" SAOTOME", names[1]):
        shown.get_by_role("searchbox").fill(typed)
        assert {*shown.locator("tbody tr:visible td:first-child").all_inner_texts()} == {name}
        assert shown.locator(".gallery .charts:visible").get_attribute("data-name") == name
    shown.locator(".gallery").evaluate("(gallery) => { gallery.dataset.shown = 1 }")
    shown.get_by_role("searchbox").fill("")
    assert shown.locator(".gallery .charts:visible").count() == 1
    papers = "[...document.querySelectorAll('.plot')].map((plot) => plot.layout?.paper_bgcolor)"
    shown.locator("figure").first.scroll_into_view_if_needed()
    shown.locator(DRAWN).first.wait_for()
    assert shown.evaluate(papers)[0] == "#14191f"
    assert shown.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 25, 31)"
    assert {*shown.evaluate(f"dispatchEvent(new Event('beforeprint')) && {papers}")} == {"#ffffff"}


def test_long_labels_stay_distinct_and_apart_and_years_are_only_years(drawn):
    names = [f"{LONG}, {fuel} boiler number {at} of the east hall" for fuel in ("gas", "coal") for at in range(6)]
    years = np.array([f"{year}-12-31" for year in range(2024, 2029)], "datetime64[s]")
    shown = drawn(
        [
            charts.Heatmap("Correlations", names, names, np.eye(12)),
            charts.Lines("Years", [charts.Line("A", years, range(5))]),
        ],
        width=360,
    )
    heatmap, lines = shown.locator("figure").all()
    assert len({label.rsplit("  ", 1)[0] for label in heatmap.locator(".ytick").all_text_contents() if label}) == 12
    boxes = [tick.bounding_box() for tick in heatmap.locator(".xtick text").all()]
    assert len(boxes) > 3 and all(one["x"] + one["width"] < other["x"] for one, other in pairwise(boxes))
    assert lines.locator(".xtick").all_text_contents() == ["2024", "2025", "2026", "2027", "2028"]


def test_a_phone_gets_the_answer_first_and_every_chart_at_its_width(opened, report):
    shown = opened(report, width=360)
    assert shown.locator(".answer p").first.inner_text().startswith("The forecast total for 1 to 28 April 2024")
    shown.evaluate(DRAW_ALL)
    widths = shown.locator(DRAWN).evaluate_all("(all) => all.map((svg) => svg.clientWidth)")
    assert len(widths) == shown.locator("figure").count() > 10 and {*widths} == {328}
    assert shown.evaluate("document.documentElement.scrollWidth") == 360


def test_a_band_answers_to_the_mouse_and_is_saved_as_it_was_zoomed(opened, report):
    shown = opened(report)
    figure = shown.locator("figure", has_text="North: forecast")
    figure.scroll_into_view_if_needed()
    box = figure.locator(".nsewdrag").bounding_box()
    right, middle = box["x"] + box["width"] - 8, box["y"] + box["height"] / 2
    shown.mouse.move(right, middle)
    told = figure.locator(".hoverlayer", has_text="Forecast").text_content()
    point, low, high = (
        float(n.replace(",", "")) for n in re.search(r"Forecast: (\S+) \((\S+) to (\S+)\)", told).groups()
    )
    assert "Apr" in told and [low / point, high / point] == pytest.approx([0.95, 1.05], abs=1e-3)
    assert "Feb" in figure.locator(".xaxislayer-above").text_content()
    shown.mouse.down()
    shown.mouse.move(right - 60, middle, steps=3)
    shown.mouse.up()
    saved = {}
    for kind in "SVG", "PNG":
        with shown.expect_download() as download:
            figure.get_by_role("button", name=kind, exact=True).click()
        saved[download.value.suggested_filename] = download.value.path().read_bytes()
    words = "".join(ElementTree.fromstring(saved["North-forecast.svg"]).itertext())
    assert all(word in words for word in ("North: forecast", "Actual", "80% range")) and "Feb" not in words
    assert saved["North-forecast.png"][1:4] == b"PNG" and int.from_bytes(saved["North-forecast.png"][16:20]) == 2160


def test_printing_draws_the_charts_that_were_never_scrolled_to(opened, report):
    shown = opened(report)
    assert shown.locator(DRAWN).count() < shown.locator("figure").count()
    shown.evaluate("addEventListener('afterprint', () => { printed = visible().map((plot) => plot.layout?.width) })")
    assert shown.pdf(format="A4").startswith(b"%PDF")
    widths = shown.evaluate("printed")
    assert len(widths) == shown.locator("figure").count() and {*widths} == {430, 880}


def test_a_thousand_sites_make_a_small_page_that_draws_only_what_is_asked_for(opened, tmp_path):
    path = write_page(tmp_path / "report.html", [f"{LONG} station {at}" for at in range(1000)])
    assert path.stat().st_size < 10_000_000
    shown = opened(path)
    assert shown.locator(DRAWN).count() < 5
    shown.get_by_role("button", name="Show more").click()
    assert shown.locator(".gallery .charts:visible").count() == 32
    shown.get_by_role("searchbox").fill("STATION123")
    figure = shown.locator(".gallery figure:visible")
    assert figure.locator("bdi").first.inner_text() == f"{LONG} station 123: forecast" and figure.count() == 2
    figure.first.scroll_into_view_if_needed()
    figure.first.locator(DRAWN).wait_for()
    shown.get_by_role("searchbox").fill("")
    levels = shown.locator("table").first
    levels.get_by_text("A year earlier", exact=True).click()
    assert levels.locator("td").first.inner_text() == f"{LONG} station 4"


def test_names_stay_text_in_a_run_s_page(opened, tmp_path):
    shown = opened(write_page(tmp_path / "report.html", AWKWARD))
    assert {*map(printable, AWKWARD)} <= {*shown.locator("td").all_text_contents()}
    assert shown.locator("img, main a:not([href^='#'])").count() == 0


def test_names_stay_text_in_every_kind_of_chart_and_in_its_saved_file(drawn):
    names, values = AWKWARD[1:], np.arange(1.0, len(AWKWARD))
    titles = {"title": AWKWARD[0], "x_title": AWKWARD[0]}
    kinds = [
        charts.Lines(lines=[charts.Line(name, values, values, values - 1, values + 1) for name in names], **titles),
        charts.Bars(labels=names, series=dict.fromkeys(names[:2], values), **titles),
        charts.Intervals(labels=names, middle=values, low=values, high=values, **titles),
        charts.Scatter(groups=[charts.Points(name, values, values, names) for name in names], diagonal=True, **titles),
        charts.Heatmap(rows=names, columns=names[::-1], cells=np.outer(values, values), unit=names[0], **titles),
        charts.Waterfall(labels=names, values=values, end=names[0], **titles),
    ]
    assert {*map(type, kinds)} == {*charts.Chart.__subclasses__()}
    shown = drawn(kinds)
    for figure in shown.locator("figure").all():
        with shown.expect_download() as download:
            figure.get_by_role("button", name="SVG").click()
        saved = {"".join(text.itertext()) for text in ElementTree.parse(download.value.path()).iterfind(".//{*}text")}
        assert {*map(printable, AWKWARD)} <= saved & {*figure.locator("svg text").all_text_contents()}
        assert download.value.suggested_filename == "script-img-src-x-onerror-f.svg"
    shown.evaluate("Plotly.Fx.hover(visible()[0], { xval: 1 })")
    assert f"{names[1]}: 1 (0 to 2)" in shown.locator(".hoverlayer").first.text_content()
    assert shown.locator("img, .plot .main-svg a").count() == 0


@pytest.mark.parametrize(
    ("data", "settings", "words"),
    [
        (single(np.zeros(60)), {"horizon": 1, "quantiles": [0.5]}, "never changed"),
        (table(steps=20, freq="YS", start="2001"), {"horizon": 3}, "The forecast for 2023 is"),
        (table(steps=200, freq="h", start="2021-03-24T00:00+01:00"), {"totals": "month"}, "7 hours ahead"),
    ],
)
def test_a_real_run_s_page_has_no_holes_whatever_the_data(opened, quick_run, data, settings, words):
    shown = opened(quick_run(data, model="naive", **settings).folder / "report.html")
    shown.evaluate(DRAW_ALL)
    assert words in shown.locator(".answer").inner_text()
    assert ("holidays" in shown.locator("ul").inner_text()) == ("2023" not in words)
    assert not re.search(r"\b(nan|NaN|inf|None\b(?! of)|null|undefined)\b", shown.locator("main").inner_text())


def test_a_benchmark_s_page_draws_its_cases(opened, tmp_path):
    cases = {"early": {"settings": {"test_start": "2021-03"}}, "late": {}}
    settings = {
        "model": {"hidden": 4, "head": "none"},
        "network": False,
        "strategies": ["fedavg"],
        "before_after": ["local"],
        "against": "rounds",
    }
    done = fedcarbon.compare(table(steps=100), **QUICK, **settings, cases=cases, output=tmp_path / "out")
    shown = opened(done.folder / "report.html", width=360)
    shown.evaluate(DRAW_ALL)
    assert done.leaderboard.groupby("case")["name"].first()["late"] in shown.inner_text(".answer").split("late: ")[1]
    details = shown.locator("table", has_text="Sites won").last
    won = dict(zip(*(details.locator(f"td:nth-child({at})").all_inner_texts() for at in (1, 4)), strict=True))
    errors = done.table("sites").query("case == 'late'").pivot(index="site", columns="name", values="mape").round(3)
    assert won == {name: str((errors[name] == errors.min(axis=1)).sum()) for name in errors}
    assert shown.locator(DRAWN).count() == 1 + 2 * (3 + 3)
    assert shown.evaluate("document.documentElement.scrollWidth") == 360
