"""The rule for stopping on validation, which the server and the sites share."""

from fedcarbon.job import ValidationSettings


def out_of_patience(settings: ValidationSettings, best: int, done: int) -> bool:
    """Whether training is over after `done` rounds, of which the round `best` had the least validation loss."""
    return settings.patience is not None and done - best >= settings.patience * settings.every


def loss_to_beat(start_loss: float, rows: float, horizon: int) -> float:
    """The validation loss that training must get below, for its weights to replace those that it started from.

    Fewer `rows` than the `horizon` hold less than one whole forecast, and one swing of the series can account for a
    gain on them. The gain must then be larger, by the share of the horizon that went untested.
    """
    return start_loss * min(1.0, rows / horizon)
