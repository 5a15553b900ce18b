import re
import shlex
import textwrap

import pytest

from fedcarbon.cli.overrides import tree
from fedcarbon.common.errors import UserError
from fedcarbon.common.validation import validate
from fedcarbon.common.wording import moment
from fedcarbon.datasets.load import load
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.datasets.summary import observations


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return str(path)

    return write


@pytest.fixture
def read(write):
    """Loads a text, or a frame, with these settings."""

    def read(content, **settings):
        if isinstance(content, str | bytes):
            return load(DataSettings(path=write(content), **settings))
        return load(DataSettings(**settings), content)

    return read


@pytest.fixture
def typed_load():
    """Loads with settings as the command line gets them."""
    return lambda arguments: load(validate(DataSettings, tree(arguments)["data"], "data."))


@pytest.fixture
def advice():
    """The settings that a refusal suggests, as a shell would pass them on."""
    pattern = re.compile(r"""data\.\w+=(?:'[^']*'|"'"|[^\s;'])+""")
    return lambda error: [shlex.split(found.rstrip(",."))[0] for found in pattern.findall(str(error))]


@pytest.fixture
def points():
    """A panel as {site: {time: value}}."""

    def points(panel):
        sites = observations(panel).groupby("site")
        return {name: dict(zip(map(moment, rows["time"]), rows["value"], strict=True)) for name, rows in sites}

    return points


@pytest.fixture
def refusal(read):
    """The one line with which the content is refused."""

    def refusal(content, **settings):
        with pytest.raises(UserError) as caught:
            read(content, **settings)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return refusal
