from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from fedcarbon.simulation.ray import mirror

PLACES = st.sampled_from([("a", "one"), ("a", "deep", "two"), ("b",), ("unwatched",)])
EDITS = st.lists(st.dictionaries(PLACES, st.none() | st.binary(max_size=4)), max_size=5)


def contents(root):
    return {path.relative_to(root).parts: path.read_bytes() for path in mirror.files_in([root / "a", root / "b"])}


@settings(derandomize=True, deadline=None, max_examples=40)
@given(EDITS)
def test_a_copy_follows_any_writes_and_deletions(tmp_path_factory, edits):
    far, near = tmp_path_factory.mktemp("far"), tmp_path_factory.mktemp("near")
    watch = mirror.Watch(far, [("a",), ("b",)])
    for edit in edits:
        mirror.apply(far, edit)
        for parcel in watch.changes():
            mirror.apply(near, parcel)
        assert contents(near) == contents(far)
        assert not [*watch.changes()] and not (near / "unwatched").exists()


def test_large_changes_come_in_parcels_with_deletions_last(tmp_path, monkeypatch):
    monkeypatch.setattr(mirror, "PARCEL", 3)
    mirror.apply(tmp_path, {("a", "old"): b"old"})
    watch = mirror.Watch(tmp_path, [("a",)])
    mirror.apply(tmp_path, {("a", "old"): None, ("a", "x"): b"1234", ("a", "y"): b"1234"})
    assert [[*parcel.values()] for parcel in watch.changes()] == [[b"1234"], [b"1234"], [None]]


def test_paths_in_a_pickle_move_below_the_new_root(tmp_path):
    moved = mirror.loads(mirror.dumps({"log": Path("/runs/first/sent.jsonl")}), tmp_path)
    assert moved == {"log": tmp_path / "runs" / "first" / "sent.jsonl"}
