"""What the sites of a federated regression agree on."""

from dataclasses import dataclass

GROUP = "federated_regressor"  # of the catalog


@dataclass(frozen=True)
class Columns:
    """The names of the target and of the numeric and categorical inputs."""

    target: str
    numbers: tuple[str, ...]
    categories: tuple[str, ...]
    blanks: bool = True  # whether any number of a training row may be blank


@dataclass(frozen=True)
class TableTask:
    """A regression of one column of the sites' rows on the others."""

    columns: Columns
    fewest_rows: int  # that a site needs to send a sum over them, or to name the level that they have
    seed: int = 0
    participants: tuple[str, ...] = ()  # as in `Task`
