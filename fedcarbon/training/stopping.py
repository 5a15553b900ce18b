"""The rule for stopping on validation, which the server and the sites share."""

from fedcarbon.job import ValidationSettings


def out_of_patience(settings: ValidationSettings, best: int, done: int) -> bool:
    """Whether training is over after `done` rounds, of which the round `best` had the least validation loss."""
    return settings.patience is not None and done - best >= settings.patience * settings.every
