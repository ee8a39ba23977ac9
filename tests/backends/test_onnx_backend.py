import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from helpers import in_subprocess, refused, rows, save_scene

from mvdet import Detector, Scene, export
from mvdet.footage import Shot
from mvdet.models.box_head import BoxHead
from mvdet.models.trained import TrainedModel


@pytest.fixture(scope="module")
def files(site, checkpoint, tmp_path_factory):
    """A checkpoint with a box head that moves its boxes, and its export."""
    folder = tmp_path_factory.mktemp("exported")
    model = TrainedModel.load(checkpoint)
    torch.manual_seed(0)
    model.network.box_head = BoxHead(model.spec.embedding)
    torch.nn.init.normal_(model.network.box_head.out.weight, std=0.02)
    model.save(folder / "model.ckpt")
    export(Scene.load(site.path), checkpoint=model, out=folder / "out")
    return folder / "model.ckpt", folder / "out/model.onnx"


def assert_alike(ours, theirs):
    np.testing.assert_allclose(ours.occupancy, theirs.occupancy, atol=1e-3)
    for field in ("xy", "boxes", "heights"):
        values = [getattr(result.detections, field) for result in (ours, theirs)]
        if any(value is not None for value in values):
            np.testing.assert_allclose(*values, atol=0.02)


@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_it_answers_as_its_checkpoint_does_with_cameras_down_too(site, files, precision):
    original, exported = (Detector.load(f, site.path, None, "cpu", precision) for f in files)
    a, b, c, d = site.images(90)
    shots = [Shot(0, 0, up) for up in ([a, b, c, d], [None, b, None, d], [None, None, c, None])]
    for shot, streamed in exported.stream([*shots, Shot(0, 0, [None] * 4)]):
        assert_alike(exported(shot.images), original(shot.images))
        assert_alike(streamed, original(shot.images))
    assert len(exported([a, b, c, d]).detections.heights) == 4


def test_it_serves_another_area_and_a_single_camera(site, files):
    content = site.content() | {"area": {"x": [1, 3], "y": [1, 3]}}
    for count in (4, 1):
        scene = save_scene(content | {"cameras": content["cameras"][:count]})
        original, exported = (Detector.load(f, scene, device="cpu") for f in files)
        assert_alike(exported(site.images(90)[:count]), original(site.images(90)[:count]))


def test_detect_imports_no_torch_and_reports_nothing(site, files, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(Path("home").resolve()))
    code = (
        "import sys; from mvdet.commands.entry import main; "
        "assert not main(sys.argv[1:]) and 'torch' not in sys.modules"
    )
    given = f"checkpoint={files[1]}", f"data.path={site.path}", "start=90", "track=true"
    in_subprocess("detect", *given, "report=false", "out=out", start=[sys.executable, "-c", code])
    assert [row["people"] for row in rows("out/frames.csv")].count("4") >= 7
    assert not list(Path("home").rglob("*onnxruntime*"))


def test_other_files_and_settings_are_refused(site, files):
    def error(path, *more):
        return refused("detect", f"checkpoint={path}", f"data.path={site.path}", *more)

    Path("cut.onnx").write_bytes(files[1].read_bytes()[:100_000])
    older = onnx.load(files[1])
    del older.metadata_props[-1]
    onnx.save(older, "older.ONNX", format="protobuf")
    assert "cut.onnx: not a whole ONNX file" in error("cut.onnx")
    assert "older.ONNX: release 0.1" in error("older.ONNX")
    assert "absent.onnx: No such file" in error("absent.onnx")
    assert "give the checkpoint" in error(files[1], "device=cuda")
