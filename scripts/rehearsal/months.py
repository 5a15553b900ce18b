"""A year of monthly updates, with a fault in most months, after which no observation may be missing."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from rehearsal.checks import check, wait_for
from rehearsal.deployment import KEEP, WAIT, Deployment
from rehearsal.machines import Command, Machine, disk_full

MODEL = ["model=elm", "horizon=7"]  # which shares one sum, and so takes few exchanges
START = pd.Period("2024-12", "M")  # the month of the first run, whose files hold the year up to it
STEADY, AWAY, KILLED, CRAMPED = range(4)  # the sites, by the faults that they meet
GROWTH = 1.2  # that a kit or a machine's memory may show from the sixth month to the last
INCOMPLETE = 3  # the exit status of an update that left a site without a forecast


class Year:
    """Each month a site's file is replaced by one with only the new month, and a revised week before it."""

    def __init__(self, deployment: Deployment, newcomer: Machine) -> None:
        self.deployment, self.newcomer, self.month = deployment, newcomer, START
        self.truth: dict[str, pd.Series] = {}  # by site, the latest value that it was given for each day
        self.random = np.random.default_rng(0)

    def play(self) -> None:
        deployment = self.deployment
        self._begin()
        months = [
            self._uneventful,
            self._server_is_killed,
            self._server_is_killed_and_the_data_changes,
            self._site_joins,
            self._site_stays_away,
            self._uneventful,
            self._site_is_killed,
            self._disk_is_full,
            self._site_leaves_midway,
            self._site_stays_away,
            self._uneventful,
            self._uneventful,
        ]
        watched, halfway = [deployment.server, deployment.sites[STEADY]], []
        for number, month in enumerate(months, start=1):
            self.month += 1
            for site in deployment.sites:
                self._publish(site, self.month.start_time - pd.Timedelta(days=7))
            month()
            if number == 6:
                halfway = [self._footprint(machine) for machine in watched]
        self._check_histories()
        deployment.server.service.until(r"Z INFO server: update-\S+: finished, with a forecast at")
        for machine, before in zip(watched, halfway, strict=True):
            for kind, was, now in zip(("kit", "memory"), before, self._footprint(machine), strict=True):
                check(now < GROWTH * was, f"{machine.name}'s {kind} went from {was / 1e6:.1f} to {now / 1e6:.1f} MB")
        kept = {len([*machine.kit.glob("runs/update-*")]) for machine in (deployment.server, *deployment.sites)}
        check(kept == {KEEP} and deployment.status()[0] == 0, f"each kit has {KEEP} updates, and the status is 0")

    def _begin(self) -> None:
        deployment = self.deployment
        for site in deployment.sites:
            self._publish(site, (START - 11).start_time)
        deployment.server.deploy("run", "kit=kit", "output=start", *MODEL).succeed()

    def _publish(self, site: Machine, first: pd.Timestamp) -> None:
        """Replaces the site's file with new values from `first` to the end of the month."""
        days = pd.date_range(first, self.month.end_time, name="date")
        values = (100 + 10 * (days.dayofweek < 5) + self.random.normal(0, 2, len(days))).round(2)
        new = pd.Series(values, days, name="value")
        new.to_csv(site.folder / "own.csv")
        self.truth[site.name] = new.combine_first(self.truth.get(site.name, new))

    def _start(self, patience: str = WAIT) -> Command:
        return self.deployment.server.deploy("update", "kit=kit", "run=latest", patience)

    def _expect(self, update: Command, claim: str, without: Collection[Machine] = ()) -> dict:
        """Checks that all sites but those `without` forecast from the month's last day. Returns the server's record."""
        code = update.wait()
        name = re.findall(r"in runs/(\S+) of its kit", update.output)[-1:]
        forecasts = {site.name: site.kit.joinpath("runs", *name, "forecast.csv") for site in self.deployment.sites}
        origins = {site: pd.read_csv(path)["origin"][0][:10] for site, path in forecasts.items() if path.exists()}
        wanted = {site.name: f"{self.month.end_time:%Y-%m-%d}" for site in self.deployment.sites if site not in without}
        check(code == (INCOMPLETE if without else 0) and origins == wanted, f"{self.month}: {claim}")
        return self.deployment.info(name[0])

    def _uneventful(self) -> None:
        self._expect(self._start(), "every site is updated")

    def _server_is_killed(self) -> None:
        self._interrupt()
        info = self._expect(self._start(), "the same command finishes the update")
        check("resumed" in str(info["notes"]), "it resumed from its checkpoint")

    def _server_is_killed_and_the_data_changes(self) -> None:
        self._interrupt()
        self._publish(self.deployment.sites[STEADY], self.month.end_time.normalize() - pd.Timedelta(days=2))
        self._expect(self._start(), "a site's data has changed since, so the update begins again")

    def _interrupt(self) -> None:
        update = self._start()
        runs = self.deployment.server.kit / "runs"
        wait_for(lambda: any(runs.glob(".*.partial/.work/checkpoint*")), "the update's first checkpoint", poll=0.005)
        with self.deployment.sites[AWAY].paused():
            self.deployment.kill_server(update)

    def _site_joins(self) -> None:
        deployment, newcomer = self.deployment, self.newcomer
        deployment.admit(newcomer.name, newcomer.kit)
        (fingerprint,) = re.findall(r"fingerprint (\S+)", deployment.server.deploy("roster", "kit=kit").succeed())
        for accepting in [site.deploy("roster", "kit=kit", f"accept={fingerprint}") for site in deployment.sites]:
            accepting.succeed()
        self._publish(newcomer, (self.month - 5).start_time)
        deployment.sites.append(newcomer)
        deployment.start_sites([newcomer], "data.path=own.csv")
        info = self._expect(self._start(), "a site joins")
        check("roster" not in str(info["notes"]), "the others have accepted it into their sums")

    def _site_stays_away(self) -> None:
        """It is back before its file is replaced, as no program can keep what it never saw."""
        site = self.deployment.sites[AWAY]
        site.service.stop()
        self._expect(self._start("patience=0"), f"{site.name} stays away", without=[site])
        code, status = self.deployment.status()
        check(code == 1 and list(status["last_run"]["no_forecast"]) == [site.name], "the status is 1, and names it")
        self.deployment.start_sites([site])

    def _site_is_killed(self) -> None:
        site, update = self.deployment.sites[KILLED], self._start()
        with self.deployment.held(update, site, replies=1):
            site.kill()
        self.deployment.start_sites([site])
        self._expect(update, f"{site.name} is killed, and is back in time")

    def _site_leaves_midway(self) -> None:
        site, update = self.deployment.sites[KILLED], self._start("patience=0")
        with self.deployment.held(update, self.deployment.sites[STEADY], replies=1):
            site.service.stop()
        self._expect(update, f"{site.name} leaves midway", without=[site])
        self.deployment.start_sites([site])

    def _disk_is_full(self) -> None:
        site = self.deployment.sites[CRAMPED]
        with disk_full(site.folder):
            update = self._start()
            self._expect(update, f"{site.name}'s disk is full", without=[site])
        check(f"{site.name} got no forecast: its disk is full" in update.output, "the server is told so")

    def _check_histories(self) -> None:
        from fedcarbon.deployment.site.history import saved_in

        whole = []
        for site in self.deployment.sites:
            saved = saved_in(max(site.kit.glob("runs/update-*")), site.name).values
            truth = self.truth[site.name]
            whole.append(saved.index.equals(truth.index) and np.array_equal(saved, truth))
        check(all(whole), "every site's last update has all its observations")

    def _footprint(self, machine: Machine) -> tuple[int, int]:
        """The bytes of its kit without the runs that were named, which never change, and of its memory."""
        wait_for(lambda: not machine.runs("flwr-serverapp"), "the run's process to end")
        named = [folder for folder in machine.kit.glob("runs/*") if not folder.name.startswith(("update-", "."))]
        files = [path for path in machine.kit.rglob("*") if path.is_file() and not {*path.parents} & {*named}]
        return sum(path.stat().st_size for path in files), machine.memory()
