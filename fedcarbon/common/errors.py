"""The failures that a user can do something about."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A mistake in the settings or the data. Its text is one line that names the cause and the fix."""


class DiskFault(UserError):
    """A site cannot use its disk. The text says nothing of its data or paths, so the server may always be told."""


def choices(given: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, or else all of them."""
    names = list(valid)
    if nearest := get_close_matches(given, names, n=1):
        return f"did you mean {nearest[0]!r}?"
    return f"choose from {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}"
