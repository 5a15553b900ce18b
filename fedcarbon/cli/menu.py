"""Every command, as `--help` shows it. Each is run by the function of its name in `commands` or `deploy`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Command:
    purpose: str
    example: str
    page: str = "settings.md"


def _deploy(purpose: str, example: str) -> Command:
    return Command(purpose, example, "deployment.md")


_INIT = "host=fed.example.org 'sites=[North,South,East]'"  # secure aggregation, the default, needs three

COMMANDS = {
    "run": Command("train, backtest, forecast and write the report", "data.path=emissions.csv horizon=28 output=first"),
    "inspect": Command("say how a file was understood", "data.path=emissions.csv"),
    "forecast": Command("forecast from a saved run with newer data", "run=first data.path=newer.csv totals=month"),
    "update": Command(
        "train on from a saved run with newer data or new sites", "run=first data.path=newer.csv output=second"
    ),
    "whatif": Command(
        "show a saved run's forecast under other covariates or known events",
        "run=first 'scenarios={Closure:{part:Power,change:-50%,start:2024-04-15}}'",
        "answers.md",
    ),
    "reconcile": Command(
        "make forecasts that sites handed over add up",
        "'forecasts=[all.csv,north.csv,south.csv]' 'hierarchy={All:[North,South]}'",
    ),
    "benchmark": Command(
        "compare strategies, models and modes", "'strategies=[fedavg,fedprox]' 'seeds=[0,1,2]'", page="strategies.md"
    ),
    "tune": Command(
        "search for a forecaster's settings, before the test window",
        "data.path=emissions.csv tuner=tpe trials=20",
        "strategies.md",
    ),
    "regress": Command(
        "model emissions from their drivers", "data.path=table.csv target=co2 output=first", "drivers.md"
    ),
    "predict": Command("apply the model that `regress` saved to new rows", "run=first data.path=new.csv", "drivers.md"),
    "scenario": Command(
        "project emissions under scenarios",
        "data.path=table.csv 'data.where={site:North}' target=co2 scenarios=plans.yaml",
        "drivers.md",
    ),
    "kaya": Command(
        "split a change in emissions among its factors",
        "data.path=table.csv target=co2 'factors=[people,gdp]'",
        "drivers.md",
    ),
    "deploy": _deploy("provision and run a federation on separate machines", f"init {_INIT}"),
}
DEPLOY = {
    "init": _deploy("make a kit for the server and one for each site", _INIT),
    "server": _deploy("run the server until it is stopped", "kit=kits/server"),
    "site": _deploy("run a site until it is stopped", "kit=north data.path=emissions.csv"),
    "run": _deploy("train, backtest and forecast across the sites", "kit=kits/server rounds=16 output=first"),
    "update": _deploy("train on from an earlier run with the sites' newer data", "kit=kits/server run=latest"),
    "stop": _deploy("stop the run that is going on, so that it can be resumed", "kit=kits/server"),
    "status": _deploy("show how the server or a site stands, for people or monitoring", "kit=kits/server json=true"),
    "key": _deploy("make a site's own key, at the site", "output=west"),
    "add": _deploy("admit another site, and make its kit", "kit=kits/server site=West key=site.pub"),
    "revoke": _deploy("shut a site's key out", "kit=kits/server site=West"),
    "roster": _deploy("show the sites and their fingerprint, or at a site accept a change", "kit=north"),
    "renew": _deploy("give the server a new certificate", "kit=kits/server days=730"),
    "unit": _deploy("print a systemd unit for a kit, or a schedule of updates", "kit=kits/server part=timer"),
}
