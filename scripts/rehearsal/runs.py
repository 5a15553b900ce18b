"""Runs with and without faults, and their results against the local runtime's."""

import signal
import time
from pathlib import Path

from rehearsal.checks import check, wait_for
from rehearsal.deployment import Deployment
from rehearsal.machines import FEDCARBON


def run_unbroken(deployment: Deployment) -> None:
    server, sites = deployment.server, deployment.sites
    traffic, cpu, begun = server.traffic(), [one.cpu_seconds() for one in (server, *sites)], time.monotonic()
    deployment.start_run().succeed(deployment.limit)
    seconds, info = time.monotonic() - begun, deployment.info("first")
    up, down = (now - was for now, was in zip(server.traffic(), traffic, strict=True))
    wait_for(lambda: not server.runs("flwr-serverapp"), "the run's process to end")
    used = [one.cpu_seconds() - was for one, was in zip((server, *sites), cpu, strict=True)]
    print(f"{len(sites)} sites, {info['exchanges']} exchanges, {seconds:.0f} s")
    print(f"CPU time: {used[0]:.0f} s at the server, {sum(used[1:]):.0f} s at the sites")
    print(f"Messages: {info['bytes_to_sites'] / 1e6:.2f} MB to sites, {info['bytes_from_sites'] / 1e6:.2f} MB back")
    print(f"On the wire, with TLS and polling: {down / 1e6:.2f} MB to sites, {up / 1e6:.2f} MB back")


def run_through_faults(deployment: Deployment) -> None:
    run, (victim, remote, other) = deployment.start_run(), deployment.sites[:3]
    with deployment.held(run, victim, replies=5):
        victim.kill()
    victim.service = victim.deploy("site", "kit=kit")
    with deployment.held(run, remote, replies=6), remote.cut_off():
        remote.signal(signal.SIGCONT)
        time.sleep(3)
    with deployment.held(run, other, replies=10):
        deployment.kill_server(run)
    deployment.start_run().succeed(deployment.limit)
    notes = deployment.info("first")["notes"]
    check(any("resumed" in note for note in notes), "it ran through a killed site and a partition, and resumed")


def compare(deployment: Deployment, local: Path) -> None:
    shared = "model/shared.safetensors"
    same = (deployment.server.folder / "first" / shared).read_bytes() == (local / shared).read_bytes()
    check(same, "the shared model has the local runtime's bytes")
    runs = [site.folder / "kit/runs/first" for site in deployment.sites]
    own = {path.name: path.read_bytes() for run in runs for path in run.glob("model/sites/*")}
    check(own == {path.name: path.read_bytes() for path in local.glob("model/sites/*")} != {}, "so has each site's")
    for name in ("backtest.csv", "forecast.csv"):
        rows = [row for run in runs if (run / name).exists() for row in (run / name).read_bytes().splitlines()[1:]]
        check(rows == (local / name).read_bytes().splitlines()[1:], f"so have the sites' rows of {name}")
    tables = {path.name for path in deployment.server.folder.rglob("*.csv")}
    check(tables <= {"history.csv"}, "the server holds no table but that of the rounds")


def forecast_alone(deployment: Deployment) -> None:
    site = deployment.sites[-1]
    with site.cut_off():
        site.start("forecast", *FEDCARBON, "forecast", "run=kit/runs/first", "output=alone").succeed()
    made, saved = ((site.folder / run / "forecast.csv").read_bytes() for run in ("alone", "kit/runs/first"))
    check(made == saved, "a site forecasts alone from what it saved")
