"""How long commands tell their caller how far they have come."""

from collections.abc import Callable

Progress = Callable[[str, float], None]  # takes what is going on, and the share of it that is done


def quiet(activity: str, done: float) -> None:
    """Ignores a progress report."""
