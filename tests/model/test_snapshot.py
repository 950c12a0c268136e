import os

import pytest

from kspine import Labeler, SnapshotError
from kspine.model import snapshot
from synthetic import blobs, play, same


@pytest.fixture
def saved(tmp_path):
    model = Labeler()
    play(model, *blobs(300))
    model.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "truncated or damaged"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "truncated or damaged"),
        (lambda data: data[:10], "cut short"),
        (lambda data: b"id,label\n" * 9, "not a kspine snapshot"),
        (lambda data: data[:8] + b"\x63" + data[9:], "format 99"),
    ],
)
def test_a_damaged_file_is_refused_by_name(saved, damage, message):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(SnapshotError, match=message):
        Labeler.load(saved)


def test_a_snapshot_of_something_else_is_refused(tmp_path):
    snapshot.write(tmp_path / "other", {"streams": {}})
    with pytest.raises(SnapshotError, match="no model"):
        Labeler.load(tmp_path / "other")


def test_a_full_disk_leaves_the_old_file_whole(saved, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        Labeler().save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


def test_a_state_is_a_copy(saved):
    X, truth = blobs(300, seed=1)
    model = Labeler.load(saved)
    state, before = model.state(), model.predict(X)
    play(model, X, truth, first=300)
    assert same(Labeler.from_state(state).predict(X), before)
