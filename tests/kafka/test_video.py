"""`kspine video` as a producer."""

import base64
import io

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from clips import COLOURS, scenes, write
from kafka_rig import CLIENTS
from kspine.cli import app


@pytest.mark.parametrize("library", CLIENTS[:1])
def test_frames_are_sent_as_points_with_thumbnails_and_their_labels(rig, tmp_path):
    clip, labels = write(tmp_path / "clip.mp4", scenes("red", "green")), tmp_path / "labels.csv"
    labels.write_text("4,a\n15,b\n")
    command = ["video", str(clip), "--labels", str(labels), "--stream", "door"]
    folders = dict.fromkeys(["XDG_CACHE_HOME", "XDG_DATA_HOME"], str(tmp_path))
    result = CliRunner().invoke(
        app, [*command, "--bootstrap", rig.address, "--name", rig.name], env=folders
    )
    assert "20 frames sent" in result.stderr
    points = rig.read("points", 20)
    assert [point["id"].split(":")[1] for point in points] == list(map(str, range(20)))
    assert {n: one["label"] for n, one in enumerate(points) if one.get("label")} == {
        4: "a",
        15: "b",
    }
    assert {point["stream"] for point in points} == {"door"}
    kind, data = points[12]["image"].split(",")
    assert kind == "data:image/jpeg;base64"
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(data))))
    assert np.abs(pixels.mean(axis=(0, 1)) - COLOURS["green"]).max() < 8
