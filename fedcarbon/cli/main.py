"""The `fedcarbon` command."""

import argparse
import errno
import sys
from collections.abc import Sequence

from fedcarbon import __version__
from fedcarbon.errors import UserError, choices

COMMANDS = {
    "run": ("train, backtest, forecast and write the report", "data.path=emissions.csv horizon=28 output=first"),
    "inspect": ("say how a file was understood", "data.path=emissions.csv"),
    "forecast": ("forecast from a saved run with newer data", "run=first data.path=newer.csv totals=month"),
    "update": ("train on from a saved run with newer data or new sites", "run=first data.path=newer.csv output=second"),
    "benchmark": ("compare strategies, models and modes", "strategies=[fedavg,fedprox] seeds=[0,1,2]"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        if arguments and not arguments[0].startswith("-") and arguments[0] not in COMMANDS:
            raise UserError(f"unknown command {arguments[0]!r}; {choices(arguments[0], COMMANDS)}")
        parsed, flags = _parser().parse_known_args(arguments)
        if flags:
            raise UserError(f"{flags[0]!r} is not a setting; write key=value, such as data.path=FILE")
        from fedcarbon.cli import commands, overrides

        getattr(commands, parsed.command)(overrides.tree(parsed.settings))
    except (UserError, OSError) as error:
        print("fedcarbon:", "".join(c if c.isprintable() else " " for c in _reason(error)), file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    except KeyboardInterrupt:
        return 130
    return 0


def _reason(error: Exception) -> str:
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return f"{error}; make room, and repeat the command to resume" if full else str(error)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "fedcarbon", description="Forecast carbon emissions together without sharing the data."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (purpose, example) in COMMANDS.items():
        epilog = f"example:\n  fedcarbon {name} {example}"
        command = commands.add_parser(
            name, help=purpose, description=purpose, epilog=epilog, formatter_class=argparse.RawTextHelpFormatter
        )
        command.add_argument("settings", nargs="*", metavar="KEY=VALUE", help="Hydra overrides; see docs/settings.md")
    return parser
