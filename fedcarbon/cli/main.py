"""The `fedcarbon` command."""

import argparse
import errno
import gc
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module

from fedcarbon import __version__
from fedcarbon.cli.menu import COMMANDS, DEPLOY, Command
from fedcarbon.common.errors import UserError, choices


def program() -> int:
    """`main` in a process of its own, where collecting garbage while importing, or on the way out, only costs time."""
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        _check_known(arguments, COMMANDS, "command")
        if arguments and arguments[0] == "deploy":
            _check_known(arguments[1:], DEPLOY, "action")
        parsed, flags = _parser().parse_known_args(arguments)
        if flags:
            raise UserError(f"{flags[0]!r} is not a setting; write key=value, such as data.path=FILE")
        from fedcarbon.cli import overrides

        module, name = ("deploy", parsed.action) if parsed.command == "deploy" else ("commands", parsed.command)
        return getattr(import_module(f"fedcarbon.cli.{module}"), name)(overrides.tree(parsed.settings)) or 0
    except (UserError, OSError) as error:
        print("fedcarbon:", "".join(c if c.isprintable() else " " for c in _reason(error)), file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    except KeyboardInterrupt:
        return 130


def _reason(error: Exception) -> str:
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return f"{error}; make room, and repeat the command to resume" if full else str(error)


def _check_known(arguments: Sequence[str], known: Mapping[str, Command], kind: str) -> None:
    if arguments and not arguments[0].startswith("-") and arguments[0] not in known:
        raise UserError(f"unknown {kind} {arguments[0]!r}; {choices(arguments[0], known)}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "fedcarbon", description="Forecast carbon emissions together without sharing the data."
    )
    parser.add_argument("--version", action="version", version=__version__)
    _add(parser, COMMANDS, "command")
    return parser


def _add(parser: argparse.ArgumentParser, known: Mapping[str, Command], kind: str) -> None:
    commands = parser.add_subparsers(dest=kind, required=True, metavar=kind.upper())
    for name, entry in known.items():
        epilog = f"example:\n  {parser.prog} {name} {entry.example}"
        command = commands.add_parser(
            name,
            help=entry.purpose,
            description=entry.purpose,
            epilog=epilog,
            formatter_class=argparse.RawTextHelpFormatter,
        )
        if name == "deploy":
            _add(command, DEPLOY, "action")
        else:
            command.add_argument(
                "settings", nargs="*", metavar="KEY=VALUE", help=f"Hydra overrides; see docs/{entry.page}"
            )
