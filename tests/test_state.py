from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from fedcarbon import UserError, state
from fedcarbon.state import Arrays


@dataclass
class Sample:
    name: str
    number: float
    arrays: Arrays


any_array = arrays(st.sampled_from(["f4", "f8", "i8", "u1", "?"]), array_shapes(min_dims=0, min_side=0))


@given(st.text(), st.floats(), st.dictionaries(st.text(), any_array, max_size=3))
def test_what_is_saved_loads_with_the_same_types_shapes_and_bits(tmp_path_factory, name, number, named):
    path = tmp_path_factory.mktemp("state") / "sample"
    state.save(path, Sample(name, number, named))
    loaded = state.load(path, Sample)
    assert (loaded.name, repr(loaded.number), list(loaded.arrays)) == (name, repr(number), list(named))
    for key, array in named.items():
        np.testing.assert_array_equal(loaded.arrays[key], array, strict=True)


@pytest.mark.parametrize("damage", [lambda data: data[:-3], lambda data: b"", lambda data: data[:-12] + bytes(12)])
def test_a_damaged_file_is_named(tmp_path, damage):
    state.save(path := tmp_path / "sample", Sample("a", 1.0, {"x": np.ones(3)}))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match="sample is missing or damaged"):
        state.load(path, Sample)


def test_no_changed_byte_gives_another_value(tmp_path):
    sample = Sample("a", 1.5, {"x": np.arange(1.0, 4.0), "y": np.arange(2)})
    state.save(path := tmp_path / "sample", sample)
    sound = path.read_bytes()
    for at in range(len(sound)):
        for bit in (1, 2, 64):
            path.write_bytes(sound[:at] + bytes([sound[at] ^ bit]) + sound[at + 1 :])
            with suppress(UserError):
                assert state.digest(state.load(path, Sample)) == state.digest(sample)


def test_a_file_of_a_newer_format_asks_for_an_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(state, "FORMAT", state.FORMAT + 1)
        state.save(tmp_path / "sample", Sample("a", 1.0, {}))
    with pytest.raises(UserError, match="upgrade"):
        state.load(tmp_path / "sample", Sample)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(OSError), state.replacing(path) as scratch:
        scratch.write_text("half")
        raise OSError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
