import shlex

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from fedcarbon.common.wording import setting


@pytest.mark.parametrize(
    "value", ["PM2.5", "co2_*", "004", "a,b", "Load [MWh]", "Côte d'Ivoire", {"Series name": "GDP (US$)"}]
)
def test_a_suggested_setting_survives_the_shell_and_hydra(value):
    (argument,) = shlex.split(setting("value", value))
    assert OverridesParser.create().parse_override(argument).value() == value
