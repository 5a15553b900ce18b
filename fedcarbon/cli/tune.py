"""`fedcarbon tune`, and what it prints."""

from fedcarbon.cli import display
from fedcarbon.conf.settings import Tree, merge
from fedcarbon.experiments.tune.request import Request


def tune(settings: Tree) -> None:
    Request.of(merge({}, settings))  # a mistake is refused before the second that the imports below take
    from fedcarbon.experiments.tune import command as command
    from fedcarbon.report import tuning_page

    with display.progress() as progress:
        done = command.tune(progress=progress, **settings)
    info = done.info
    display.say(tuning_page.setup(info))
    display.table(*tuning_page.choice(info))
    display.say(tuning_page.verdict(info))
    display.remarks(info)
    display.location(done)
    display.say("To test these settings, and forecast with them:")
    display.say(f"  {info['run']}")
