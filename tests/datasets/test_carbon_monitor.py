"""The download, against a server on the loopback interface."""

import os
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from fedcarbon.common.errors import UserError
from fedcarbon.datasets.load import load
from fedcarbon.datasets.settings import DataSettings

RELEASE = b"country,date,sector,value,\nFrance,01/02/2024,Power,1.5,\nFrance,02/02/2024,Power,2.5,\n"


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(self.server.body) + self.server.withheld))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.requests, server.status, server.body, server.withheld = [], 200, RELEASE, 0
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def settings(server, tmp_path):
    return DataSettings(source="carbon_monitor", url=f"http://127.0.0.1:{server.server_port}/", cache=str(tmp_path))


def age(folder):
    (cached,) = (path for path in folder.rglob("*") if path.is_file())
    os.utime(cached, (0, cached.stat().st_mtime - 25 * 3600))


def test_a_download_is_read_day_first_cited_and_not_repeated(server, settings):
    for _ in range(2):
        panel = load(replace(settings, dataset="eu"))
        assert panel.sites[0].values["2024-02-02"] == 2.5
        assert "Scientific Data" in panel.citation
    assert server.requests == ["/?source=carbon_eu"]


def test_a_copy_over_a_day_old_is_renewed(server, settings, tmp_path):
    load(settings)
    age(tmp_path)
    server.body = RELEASE.replace(b"2.5", b"3.5")
    assert load(settings).sites[0].values.tolist() == [1.5, 3.5]


@pytest.mark.parametrize(
    "fault",
    [
        {"status": 503},
        {"body": b"<html>Back soon, after an update</html>"},
        {"body": RELEASE[:27]},
        {"body": RELEASE.replace(b"2.5", b"9"), "withheld": 100},
    ],
)
def test_a_failed_renewal_leaves_the_old_copy_in_use_with_a_note(fault, server, settings, tmp_path):
    load(settings)
    age(tmp_path)
    vars(server).update(fault)
    panel = load(settings)
    assert panel.sites[0].values.tolist() == [1.5, 2.5]
    assert "used the copy of" in panel.notes[0]


def test_offline_without_a_copy_says_what_to_do(server, settings):
    server.shutdown()
    server.server_close()
    with pytest.raises(UserError, match=r"Could not download.*data\.path=FILE"):
        load(settings)
