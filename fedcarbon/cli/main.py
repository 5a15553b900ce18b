"""The `fedcarbon` command."""

import argparse
import errno
import gc
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path

from fedcarbon import __version__
from fedcarbon.cli.menu import COMMANDS, DEPLOY, Command
from fedcarbon.common.errors import UserError, choices

_FILE = "start from the settings in a YAML file, such as a saved config.yaml"


def program() -> int:
    """Runs `main` as a whole process, with little garbage collection, which would only slow its start and end."""
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command in `arguments`, by default the process's own, and returns its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        _check_known(arguments, COMMANDS, "command")
        if arguments and arguments[0] == "deploy":
            _check_known(arguments[1:], DEPLOY, "action")
        parsed, rest = _parser().parse_known_args(arguments)
        flags = [word for word in rest if word.startswith("-")]
        if flags:
            raise UserError(f"{flags[0]!r} is not a setting; write key=value, such as data.path=FILE")
        return _dispatch(parsed, [*_config(parsed), *parsed.settings, *rest]) or 0
    except (UserError, OSError) as error:
        print("fedcarbon:", "".join(c if c.isprintable() else " " for c in _reason(error)), file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    except KeyboardInterrupt:
        return 130


def _dispatch(parsed: argparse.Namespace, settings: Sequence[str]) -> int | None:
    from fedcarbon.cli import overrides
    from fedcarbon.conf.files import CONFIG, with_file

    module, name = ("deploy", parsed.action) if parsed.command == "deploy" else ("commands", parsed.command)
    command = getattr(import_module(f"fedcarbon.cli.{module}"), name)
    if not getattr(parsed, "multirun", False):
        tree = overrides.tree(settings)
        return command(with_file(tree) if CONFIG in tree else tree)
    from fedcarbon.cli.sweep import sweep

    sweep(name, command, settings)
    return None


def _config(parsed: argparse.Namespace) -> list[str]:
    """The setting `config=FILE` that Hydra's flags stand for, if there are any."""
    if not parsed.config_path and not parsed.config_name:
        return []
    file = Path(parsed.config_path or "", parsed.config_name or "config")
    return [f"config={file}" if file.exists() or file.suffix in (".yaml", ".yml") else f"config={file}.yaml"]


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
            command.add_argument("--config", "--config-name", "-cn", dest="config_name", metavar="FILE", help=_FILE)
            command.add_argument("--config-path", "--config-dir", "-cp", "-cd", metavar="DIR", help="its folder")
            if kind == "command":
                command.add_argument("-m", "--multirun", action="store_true", help="sweep over values such as seed=0,1")
