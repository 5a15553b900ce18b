from itertools import count

import pytest
from hypothesis import settings
from panels import QUICK, SMALL_HYBRID

import fedcarbon

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture
def quick_run(tmp_path):
    numbers = count()

    def run(source, **options):
        output = tmp_path / f"run-{next(numbers)}"
        return fedcarbon.run(source, **{**QUICK, "model": SMALL_HYBRID, "output": output, **options})

    return run
