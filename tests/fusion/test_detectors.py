from dataclasses import replace

import cv2
import numpy as np
import pytest
import timm
import torch
from helpers import (
    metrics,
    mvdet,
)
from torchvision.models.detection import fasterrcnn_resnet50_fpn_v2

from mvdet.detections import Boxes
from mvdet.formats.images import read_image
from mvdet.fusion.detectors.cache import Cache
from mvdet.fusion.detectors.networks import FasterRCNN, HubDetector, _fold_frozen_norms
from mvdet.fusion.detectors.tiles import Tiling, is_crowded
from mvdet.fusion.settings import DetectorSettings
from mvdet.geometry.camera import Camera
from mvdet.geometry.grid import Grid
from mvdet.geometry.polygons import box_iou
from mvdet.geometry.rig import Rig

CPU = torch.device("cpu")


def bright_shapes(image):
    """A detector that, like real ones, misses what is small."""
    stats = cv2.connectedComponentsWithStats((image[..., 0] > 128).view(np.uint8))[2][1:]
    return Boxes.certain([[x, y, x + w, y + h] for x, y, w, h, _ in stats if h >= 45 and h > w])


@pytest.mark.parametrize("roll", [0, 90, 180, 270])
def test_tiles_find_small_people_in_full_hd_once_each(roll):
    camera = Camera.looking_at(
        "c", np.array([0, 0, 6.0]), np.array([20, 0, 0]), (1920, 1080), 70, roll
    )
    xy = np.array(
        [[x, y] for x, y in zip(np.linspace(14, 42, 9), np.linspace(-4, 13, 9), strict=True)]
    )
    truth, image = (
        np.rint(Rig([camera]).boxes(xy)[:, 0]).astype(int),
        np.zeros((1080, 1920, 3), np.uint8),
    )
    for left, top, right, bottom in truth:
        image[top:bottom, left:right] = 255
    tiling = Tiling.plan(camera, Grid((10, 44), (-15, 15), 0.5).centres, 80)
    assert len(replace(tiling, tiles=()).detect(bright_shapes, image)) < 9
    found = tiling.detect(bright_shapes, image)
    assert len(found) == 9 and box_iou(truth, found.xyxy).max(axis=1).min() > 0.75


def test_the_cache_serves_only_what_has_not_changed():
    calls, image = [], np.zeros((4, 4, 3), np.uint8)

    def ask(settings):
        return Cache("cache").get(
            settings, image, lambda: calls.append(1) or np.array([len(calls)])
        )[0]

    assert [ask(b"a"), ask(b"a"), ask(b"b")] == [1, 1, 2]
    image[3, 3, 2] = 1
    assert ask(b"a") == 3


def test_a_half_precision_model_with_patches_gives_boxes_in_the_whole_picture():
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    config = transformers.YolosConfig(
        **sizes, num_attention_heads=1, num_detection_tokens=1, id2label={0: "person"}
    )
    model = transformers.YolosForObjectDetection(config)
    model.class_labels_classifier.layers[-1].bias.data = torch.tensor([9.0, 0])
    model.bbox_predictor.layers[-1].weight.data.zero_()  # The middle half of all that it is shown.
    model.half().save_pretrained("tiny")
    transformers.YolosImageProcessor().save_pretrained("tiny")
    found = HubDetector("tiny", CPU, "fp32")(np.zeros((40, 70, 3), np.uint8))
    np.testing.assert_allclose(found.xyxy, [[20, 12, 60, 36]], atol=0.1)


def test_faster_rcnn_takes_local_weights(site):
    state = fasterrcnn_resnet50_fpn_v2().state_dict()
    for name in ("cls_score", "bbox_pred"):
        state[f"roi_heads.box_predictor.{name}.weight"].zero_()
    state["roi_heads.box_predictor.cls_score.bias"][1] = 20  # Every proposal is a person.
    torch.save(state, "weights.pth")
    network = FasterRCNN("weights.pth", CPU)
    network.model.transform.min_size, network.model.rpn._post_nms_top_n["testing"] = (64,), 5
    found = network(site.images(0)[0])
    assert len(found) and found.score.min() > 0.99


def test_detr_and_fusion_on_multiviewx(data):
    mvdet(
        "evaluate",
        "method=fusion",
        "data=multiviewx",
        f"data.path={data}/multiviewx",
        "detector.cache=cache",
        "report=false",
        "out=out",
    )
    assert metrics("out")["moda"] >= 85
    picture = read_image(data / "terrace/Image_subsets/C1/3000.jpg")
    picture = cv2.resize(picture, (601, 480))  # The stem takes pixels in fours.
    rounded, exact = (
        HubDetector(DetectorSettings().model, CPU, precision, Cache("cache"))(picture)
        for precision in ("auto", "fp32")
    )
    overlaps = box_iou(exact.xyxy[exact.score > 0.9], rounded.xyxy[rounded.score > 0.7]).max(axis=1)
    assert len(overlaps) >= 3 and 0.9 < overlaps.mean() < 1


def test_frozen_norms_are_folded_away_with_the_same_result():
    detr = pytest.importorskip("transformers.models.detr.modeling_detr")
    resnet = timm.create_model("resnet18", features_only=True).eval()
    for name, values in resnet.state_dict().items():
        if "bn" in name and values.ndim:
            values.uniform_(0.5, 1.5)
    detr.replace_batch_norm(resnet)
    images = torch.randn(1, 3, 32, 32)
    before = resnet(images)[-1]
    _fold_frozen_norms(resnet)
    assert "FrozenBatchNorm" not in str(resnet)
    torch.testing.assert_close(resnet(images)[-1], before, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("turns", [0, 1, 3])
def test_a_full_pass_is_looked_into_again(turns):
    def twenty_at_most(image):
        looks.append(image.shape)
        return bright_shapes(image)[:20]

    upright = np.zeros((600, 1000, 3), np.uint8)
    for row, column in np.ndindex(4, 12):
        upright[20 + 140 * row :][:100, 30 + 80 * column :][:, :40] = 255
    image, tiling, looks = np.rot90(upright, -turns), Tiling(turns, 1.0), []
    found = tiling.detect(twenty_at_most, image)
    assert len(found) == 20 and is_crowded(found)
    found = tiling.look_into_crowds(twenty_at_most, image, found)
    assert 36 <= len(found) <= 48 and len(looks) <= 7
    middles = np.rint(found.xyxy.reshape(-1, 2, 2).mean(axis=1)).astype(int)
    assert image[middles[:, 1], middles[:, 0]].all()


def test_a_small_picture_of_small_people_is_enlarged_as_far_as_one_pass_allows():
    camera = Camera.looking_at("far", np.array([0, 0, 6.0]), np.array([20, 0, 0.0]), (360, 288))
    tiling = Tiling.plan(camera, Grid((15, 30), (-5, 5), 0.5).centres, 80)
    assert tiling.zoom == pytest.approx(2.48, abs=0.01) and not tiling.tiles
