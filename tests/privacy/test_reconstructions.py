"""How an unmodified server could learn of one site. Each way works where the sites opt out, and not by default."""

import numpy as np
import pandas as pd
import pytest
from panels import table

import fedcarbon
from fedcarbon import UserError, state
from fedcarbon.aggregation.messages import Compute, Describe, Mask
from fedcarbon.api.saved import SHARED
from fedcarbon.features.calendar import HARMONICS, harmonics
from fedcarbon.models.hybrid.stages import CALENDAR
from fedcarbon.server.forecasting import SharedModel

THREE, SEVEN = table("ABC", 150, parts=("Power",)), table("ABCDEFG", 150, parts=("Power",))
NAIVE = {"model": "naive", "horizon": 1}
ELM = {"model": {"name": "elm", "hidden": 4}, "horizon": 1}
STATISTICAL = {"model": {"lstm": False, "head": "none", "arima": False, "garch": False}, "horizon": 1}


def calendars_sent(federation, site):
    return [one.reply.arrays for one in federation.tap.of(Compute, site) if one.request.stage == CALENDAR]


def own_score(federation, site, run, score="mape"):
    return fedcarbon.Run(federation.home(site).results(run.folder.name)).info["scores"][site][score]


def equations(run):
    (result,) = state.load(run.folder / SHARED, SharedModel).results.values()
    return result["band 0"]


def test_scores_on_single_days_give_each_sites_daily_changes(deployed):
    opted_out, default = deployed(THREE, allow_clear=True), deployed(THREE)
    values = THREE.pivot(index="date", columns="site", values="value")
    for day in "2021-05-01", "2021-05-02":
        window = NAIVE | {"test_start": day, "test_end": day}
        scores = pd.DataFrame(opted_out.run(privacy="none", **window).info["scores"])
        assert scores.loc["mape"].to_numpy() == pytest.approx(100 * (values.diff() / values).loc[day].abs(), rel=1e-9)

        run = default.run(**window)
        assert not run.info["scores"] and not run.info["summary"] and not default.tap.of(Mask)
        assert "policy.window" in str(run.info["notes"]) and own_score(default, "A", run) > 0
    with pytest.raises(UserError, match="demands secure aggregation"):
        default.run(privacy="none", **window)


def test_a_window_that_is_one_day_longer_gives_that_day(deployed):
    before, day = THREE.query("site == 'A' and '2021-05-14' <= date <= '2021-05-15'").value
    windows = [NAIVE | {"test_start": "2021-05-01", "test_end": end} for end in ("2021-05-14", "2021-05-15")]

    opted_out = deployed(THREE, allow_clear=True)
    short, long = (opted_out.run(privacy="none", **window).info["scores"]["A"]["mape"] for window in windows)
    assert 15 * long - 14 * short == pytest.approx(100 * abs(day - before) / day)

    default = deployed(THREE)
    short, long = (default.run(**window).info for window in windows)
    assert short["summary"]["mape"] > 0 and not long["summary"]


def test_two_windows_that_differ_only_at_one_site_give_the_change_in_its_score(deployed):
    frame = THREE[(THREE.site == "A") | (THREE.date <= "2021-05-14")]
    windows = [NAIVE | {"test_start": "2021-05-01", "test_end": end} for end in ("2021-05-14", "2021-05-30")]

    opted_out = deployed(frame, allow_clear=True)
    runs = [opted_out.run(**window) for window in windows]
    means, own = [run.info["summary"]["mape"] for run in runs], [own_score(opted_out, "A", run) for run in runs]
    assert 3 * (means[1] - means[0]) == pytest.approx(own[1] - own[0])

    default = deployed(frame)
    assert [bool(default.run(**window).info["summary"]) for window in windows] == [True, False]


def test_a_cutoff_that_is_one_day_later_gives_that_days_row(deployed):
    opted_out, default = deployed(THREE, allow_clear=True), deployed(THREE)
    products = []
    for start in "2021-05-01", "2021-05-02":
        opted_out.run(privacy="none", test_start=start, **ELM)
        products.append(opted_out.tap.of(Compute, "A")[0].reply.arrays["band 0"])
    # The site's scale moves a little too, but nearly all of the difference is one row times itself.
    first, second, *_ = np.linalg.svd(products[1] - products[0], compute_uv=False)
    assert first > 3 * second

    default.run(test_start="2021-05-01", **ELM)
    with pytest.raises(UserError, match=r"A, B, C: shares nothing .*; set test_start=2021-05-01$"):
        default.run(test_start="2021-05-02", **ELM)
    assert not default.tap.of(Mask)
    default.run(test_start="2021-05-15", **ELM)


def test_a_run_with_one_site_away_gives_that_sites_score(deployed):
    opted_out, default = deployed(SEVEN, allow_clear=True), deployed(SEVEN)
    means = {}
    for federation in opted_out, default:
        whole = federation.run(**NAIVE)
        federation.away = {"C"}
        means[federation] = whole.info["summary"]["mape"], federation.run(**NAIVE).info["summary"]["mape"]
    scores = {site: own_score(default, site, whole) for site in "ABCDEFG"}
    assert 7 * means[opted_out][0] - 6 * means[opted_out][1] == pytest.approx(scores["C"])
    assert 7 * means[default][0] - 4 * means[default][1] == pytest.approx(sum(scores[site] for site in "CFG"))


def test_a_run_with_one_site_held_out_gives_that_sites_statistics(deployed):
    opted_out, default = deployed(SEVEN, allow_clear=True), deployed(SEVEN)
    whole = equations(opted_out.run(privacy="none", **ELM))
    own = {one.site: one.reply.arrays["band 0"] for one in opted_out.tap.of(Compute)}  # the final fit's come last
    assert whole - equations(opted_out.run(holdout="C", **ELM)) == pytest.approx(own["C"])

    whole, without = equations(default.run(**ELM)), default.run(holdout="C", **ELM)
    assert whole - equations(without) == pytest.approx(sum(own[site] for site in "CFG"))
    assert "F, G: left out of some secure sums" in str(without.info["notes"])


def test_a_sites_mean_year_dates_its_yearly_shutdown(deployed):
    frame = table("ABC", 800, parts=("Power",))
    frame.loc[(frame.site == "A") & frame.date.dt.day_of_year.between(200, 220), "value"] *= 0.5
    opted_out, default = deployed(frame, allow_clear=True), deployed(frame)

    opted_out.run(privacy="none", **STATISTICAL)
    (sent,) = calendars_sent(opted_out, "A")[-1].values()
    year = np.cumsum(harmonics(2 * np.pi * np.arange(365) / 365, HARMONICS) @ sent[1 : 1 + 2 * HARMONICS])
    assert abs(year.argmin() - 210) <= 3

    default.run(**STATISTICAL)
    assert [list(array) for array in calendars_sent(default, "A")[-1].values()] == [[len(sent)]]  # only its shape


@pytest.mark.parametrize(("steps", "country"), [(420, "DE"), (800, None)])
def test_no_mean_year_is_sent_of_a_single_year_or_without_a_common_calendar(train, tap, steps, country):
    train(table("ABC", steps, parts=("Power",)), data={"country": country}, test_start=None, **STATISTICAL)
    replies = [one.reply for one in tap.of(Compute) if one.request.stage == CALENDAR]
    assert replies and not any(reply.arrays for reply in replies)


def test_the_hash_of_a_sites_data_confirms_a_guess_only_in_a_simulation(deployed, tap, tmp_path):
    federation = deployed(THREE, allow_clear=True)
    for name in "guess", "again":
        fedcarbon.run(THREE, data={"country": "DE"}, workers=1, output=tmp_path / name, **NAIVE)
    guess, again = (one.reply.fingerprint for one in tap.of(Describe)[::3])
    sent = set()
    for privacy in "none", "none", "secagg":
        federation.run(privacy=privacy, **NAIVE)
        sent.add(federation.tap.of(Describe, "A")[0].reply.fingerprint)
    assert guess == again and guess not in sent and len(sent) == 3
