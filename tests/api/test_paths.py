"""What gets forwarded shows no folder of its author's, and a saved run still finds its data."""

from contextlib import chdir

from panels import table

import fedcarbon
from fedcarbon.storage.paths import join_paths, split_paths


def test_a_run_shows_no_folders_and_still_finds_its_data_from_anywhere(tmp_path, quick_run):
    home = tmp_path / "secret-project"
    home.mkdir()
    table(steps=60).to_csv(home / "daily.csv", index=False)
    first = quick_run(home / "daily.csv", model="naive")
    with chdir(first.folder / "model"):
        later = fedcarbon.forecast(first, output=tmp_path / "later")
    assert later.forecast.equals(first.forecast)
    for done in first, later:
        for name in "report.html", "config.yaml", "run.json":
            text = (done.folder / name).read_text("utf-8")
            assert "daily.csv" in text and home.name not in text and tmp_path.name not in text


def test_a_name_that_was_edited_in_the_settings_is_not_put_back():
    config = {"data": {"path": "/home/me/a.csv", "unit": "/day"}, "run": "~/runs/march", "seed": 0}
    shown, paths = split_paths(config)
    assert shown == {"data": {"path": "a.csv", "unit": "/day"}, "run": "march", "seed": 0}
    assert join_paths(shown, paths) == config
    assert join_paths(shown | {"data": {"path": "b.csv"}}, paths)["data"] == {"path": "b.csv"}
