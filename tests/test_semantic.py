from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from helpers import (
    defaults,
    exact_boxes,
    metrics,
    mvdet,
    refused,
    rows,
    save_scene,
    write_box_files,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from torchvision.models.detection import fasterrcnn_resnet50_fpn_v2

from mvdet.datasets.rendered import demo_world, make_world, ring_rig
from mvdet.datasets.rendered.figure import Figure
from mvdet.datasets.rendered.files import write_scene
from mvdet.datasets.rendered.room import CLASSES, PERSON
from mvdet.detections import Boxes, Detections
from mvdet.formats.images import write_image
from mvdet.formats.positions import read_positions
from mvdet.geometry.camera import Camera, lift
from mvdet.geometry.grid import Grid
from mvdet.geometry.polygons import box_iou
from mvdet.geometry.rig import Rig
from mvdet.metrics.clear import score_ground
from mvdet.scene import Site
from mvdet.semantic.area import read_area
from mvdet.semantic.backprojection import _NEAREST, BackProjection, BackProjectionOptions, _Cost
from mvdet.semantic.cache import Cache
from mvdet.semantic.fusion import FusionOptions, components, fuse
from mvdet.semantic.networks import FasterRCNN, HubDetector
from mvdet.semantic.sightings import Sightings
from mvdet.semantic.tiles import Tiling

HALL = Grid((0, 10), (0, 8))
RIG = ring_rig(HALL, 4, (640, 360))
FUSION = FusionOptions(rule="evidence", radius=3, threshold=0.4)


def fused(rig, found, options=FUSION):
    people = fuse(rig, Sightings.of(rig, found), found, options)
    return people[people.score >= options.threshold]


@pytest.fixture(scope="module")
def hall():
    return make_world(RIG, HALL, frames=12, people=8, seed=5)


@pytest.mark.parametrize("scene", ["hall", "world"])
def test_fusion_finds_the_people_on_any_rig(scene, request):
    world = request.getfixturevalue(scene)
    found = {frame: fused(world.rig, exact_boxes(world, frame)) for frame in range(12)}
    scores = score_ground(found, {frame: world.tracks[frame] for frame in found}).summary()
    assert scores["moda"] >= 95 and scores["modp"] >= 80


@given(st.integers(0, 9999), st.integers(0, 30))
def test_the_papers_components(seed, count):
    rng = np.random.default_rng(seed)
    feet, view = rng.uniform(0, 8, (count, 2)), rng.integers(0, 4, count)
    groups = components(feet, view, 4, 2.0)
    assert sorted(groups[groups >= 0]) == list(range(count))
    for members in groups:
        assert view[members[members >= 0]].tolist() == np.flatnonzero(members >= 0).tolist()
        assert pdist(feet[members[members >= 0]]).max(initial=0) <= 2
    assert not count or np.linalg.norm(feet, axis=1).argmin() in groups[0]


def only_in_first_view(xy):
    return [Boxes.certain(RIG.boxes(np.array([xy]))[:, 0]), Boxes(), Boxes(), Boxes()]


def test_a_lone_box_counts_only_where_the_others_could_not_see():
    assert len(fused(RIG, only_in_first_view([5.0, 4]))) == 0
    assert len(fused(RIG, [only_in_first_view([5.0, 4])[0], None, None, None])) == 1
    away = Rig([RIG[0], *(camera.turned([0, 170, 0]) for camera in RIG[1:])])
    np.testing.assert_allclose(fused(away, only_in_first_view([5.0, 4])).xy, [[5, 4]], atol=0.3)


def test_a_box_cut_by_the_images_edge_does_not_misplace_its_person():
    rig = Rig(
        [Camera.looking_at("c", np.array([0, 0, 3.0]), np.array([8, 0, 1.5]), (640, 360), 70)]
    )
    xy = np.array([[3.2, 0.3]])
    box = rig.boxes(xy, 1.72)[0]
    assert box[0, 3] == 360
    paper = FusionOptions(rule="paper", radius=3, threshold=0)
    errors = [
        np.linalg.norm(fused(rig, [Boxes.certain(box)], options).xy - xy)
        for options in (FUSION, paper)
    ]
    assert errors[0] < 0.3 < 1 < errors[1]


@pytest.mark.parametrize("rule", ["evidence", "paper"])
def test_nobody_and_a_box_above_the_horizon(rule):
    options = FUSION.model_copy(update={"rule": rule})
    assert len(fused(RIG, [Boxes()] * 4, options)) == 0
    level = Rig([Camera.looking_at("c", np.array([0, 0, 3.0]), np.array([9, 0, 3.0]), (640, 360))])
    found = fused(level, [Boxes.certain([[300, 60, 330, 150], [400, 220, 425, 300]])], options)
    assert len(found) == 1 and found.xy[0, 0] == pytest.approx(11, abs=1)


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


def test_refinement_tightens_boxes_and_finds_heights(hall):
    options = BackProjectionOptions.parse(defaults("detect", "refine=semantic")["refine"]["fit"])
    refine, rng = BackProjection(Site(RIG, HALL), options), np.random.default_rng(0)
    before, after, errors = [], [], []
    for frame, truth in hall.tracks.items():
        pictures = [hall.render(view, frame) for view in range(4)]
        angle = rng.uniform(0, 2 * np.pi, len(truth))
        rough = Detections.certain(truth.xy + 0.3 * np.column_stack([np.cos(angle), np.sin(angle)]))
        refined = refine(rough, [picture.classes == PERSON for picture in pictures])
        errors += list(np.abs(refined.heights - truth.heights))
        exact = RIG.clip(np.stack([picture.boxes for picture in pictures], axis=1)).reshape(-1, 4)
        for scores, boxes in ((before, RIG.boxes(rough.xy, 1.7)), (after, refined.boxes)):
            scores += list(np.diag(box_iou(boxes.reshape(-1, 4), exact)))
    print(np.nanmean(before), np.nanmean(after), np.median(errors))
    assert np.nanmean(after) >= np.nanmean(before) + 0.1
    assert np.median(errors) <= 0.05
    assert len(refine(Detections(), [None] * 4)) == 0


def test_the_fast_cost_is_the_papers_cost():
    mask = np.zeros((90, 120), bool)
    mask[20:70, 40:58] = mask[30:80, 55:70] = True
    weights, axes = np.where(mask, 1, -1 / 3), np.array([[[50.0, 17.5, 71.5]], [[58, 29.5, 79.5]]])

    def cost(boxes):  # Equations 6 and 7, pixel by pixel.
        product = np.ones(mask.shape)
        for column, top, bottom in boxes[:, 0]:
            d = np.abs(np.arange(120) - column)
            product[int(top + 0.5) : int(bottom + 0.5)] *= np.where(
                d <= 0.35 * (bottom - top) / 2, 1 - 1 / np.maximum(d, _NEAREST), 1
            )
        return np.where(mask, product, (1 - product) / 3).sum()

    fast = _Cost(weights[None].astype(np.float32), axes, np.ones((2, 1), bool), 0.35)
    for move in ([0, 0, 0], [-7, 0, 0], [5, 0, 0], [0, -10, -10], [0, 12, 0]):
        moved = axes.copy()
        moved[0, 0] += move
        assert fast.gain(moved)[0, 0] == pytest.approx(cost(moved[1:]) - cost(moved), rel=0.15)


@pytest.fixture(scope="module")
def poster(tmp_path_factory):
    """A scene whose area reaches past the walls, with a figure high on one of them."""
    world, folder = (
        make_world(Rig(RIG[:2]), HALL, frames=12, people=5, seed=2),
        tmp_path_factory.mktemp("poster"),
    )
    figure = Figure.posed(1, np.array([world.room.low[0], 3.0]), 0, 0)
    world.posters.append(replace(figure, ends=figure.ends + np.array([0, 0, 0.4])))
    write_scene(world, folder, area={"x": [-6, 14], "y": [-5, 12]})
    write_box_files(world, folder / "boxes", range(12))
    left, top, right, bottom = world.posters[0].draw(RIG[0], world.render(0, 0).image)[3]
    with (folder / "boxes/C1.txt").open("a") as file:
        file.writelines(
            f"{n + 1},-1,{left},{top},{right - left},{bottom - top},0.99,-1,-1,-1\n"
            for n in range(12)
        )
    for view, frame in np.ndindex(2, 12):
        write_image(folder / f"classes/C{view + 1}/{frame}.png", world.render(view, frame).classes)
    (folder / "classes/classes.txt").write_text(
        "\n".join(CLASSES).replace("floor", "Floor; flooring")
    )
    return (
        world,
        folder,
        (
            "method=fusion",
            f"data.path={folder}/scene.yaml",
            f"detector.files={folder}/boxes",
            "report=false",
        ),
    )


def test_the_automatic_area_is_the_floor_and_filters_a_figure_on_a_wall(poster):
    world, folder, arguments = poster
    mvdet("evaluate", *arguments, "out=plain")
    mvdet(
        "evaluate",
        *arguments,
        "refine=semantic",
        f"refine.label_images={folder}/classes",
        "out=refined",
    )
    assert metrics("plain")["false_positives"] >= 6 and metrics("refined")["false_positives"] == 0
    assert "height" in rows("refined/detections.csv")[0] and Path("refined/area.png").exists()
    area = read_area(Path("refined/area.npz"), HALL)
    xy = area.grid.centres
    truth = (xy > world.room.low[:2]).all(axis=1) & (xy < world.room.high[:2]).all(axis=1)
    truth &= np.any([camera.project(lift(xy))[1] for camera in world.rig], axis=0)
    assert (truth & area.mask.ravel()).sum() / (truth | area.mask.ravel()).sum() >= 0.9

    Path("polygon.csv").write_text("x,y\n-1,-1\n11,-1\n11,9\n-1,9\n")
    for index, given_area in enumerate(["refined/area.npz", "polygon.csv"]):
        mvdet(
            "evaluate",
            *arguments,
            "refine=semantic",
            f"refine.area={given_area}",
            "refine.backproject=false",
            f"out={index}",
        )
        assert metrics(str(index))["false_positives"] == 0


def test_stages_are_scored_one_by_one():
    scene = "data=rendered", "data.frames=15", "data.people=5", "method=fusion"
    folder = write_box_files(demo_world(4, (640, 360), (10, 8), 15, 5, 0), Path("own"), range(15))
    mvdet(
        "evaluate",
        *scene,
        f"detector.files={folder}",
        "refine=semantic",
        "refine.masks=background",
        "out=out",
    )
    table = {row["stage"]: row for row in rows("out/stages.csv") if row["camera"] == "mean"}
    assert list(table) == ["detector", "fusion", "backprojection"]
    assert float(table["fusion"]["recall"]) >= float(table["detector"]["recall"])
    assert float(table["backprojection"]["moda"]) > 70


def test_a_saved_segmenter_loads_and_its_classes_go_by_name(site, checkpoint):
    transformers = pytest.importorskip("transformers")
    config = transformers.SegformerConfig(
        depths=[1] * 4,
        hidden_sizes=[8] * 4,
        num_attention_heads=[1] * 4,
        decoder_hidden_size=8,
        id2label=dict(enumerate(["sky", "person", "road, route"])),
    )
    model = transformers.SegformerForSemanticSegmentation(config)
    model.decode_head.classifier.bias.data = torch.tensor([0, 0, 99.0])
    model.save_pretrained("tiny")
    transformers.SegformerImageProcessor(size={"height": 64, "width": 64}).save_pretrained("tiny")
    arguments = (
        "detect",
        f"checkpoint={checkpoint}",
        f"data.path={site.path}",
        "start=99",
        "refine=semantic",
        "refine.frames=2",
    )
    mvdet(*arguments, "refine.segmenter=tiny", "report=false", "out=out")
    assert np.load("out/area.npz")["mask"].mean() > 0.95 and len(rows("out/detections.csv")) == 4
    assert "it has sky, person" in refused(
        *arguments, "refine.segmenter=tiny", "refine.ground=[lawn]"
    )
    assert "could not be loaded" in refused(*arguments, "refine.segmenter=./absent")
    assert "'tiny' could not be loaded" in refused(
        "detect", "method=fusion", f"data.path={site.path}", "detector.model=tiny"
    )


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
    found = HubDetector("tiny", torch.device("cpu"), "fp32")(np.zeros((40, 70, 3), np.uint8))
    np.testing.assert_allclose(found.xyxy, [[20, 12, 60, 36]], atol=0.1)


def test_faster_rcnn_takes_local_weights(site):
    state = fasterrcnn_resnet50_fpn_v2().state_dict()
    for name in ("cls_score", "bbox_pred"):
        state[f"roi_heads.box_predictor.{name}.weight"].zero_()
    state["roi_heads.box_predictor.cls_score.bias"][1] = 20  # Every proposal is a person.
    torch.save(state, "weights.pth")
    network = FasterRCNN("weights.pth", torch.device("cpu"))
    network.model.transform.min_size, network.model.rpn._post_nms_top_n["testing"] = (64,), 5
    found = network(site.images(0)[0])
    assert len(found) and found.score.min() > 0.99


def test_adapt_learns_from_fusion_and_never_opens_the_labels(world, site, checkpoint):
    Path("labels.csv").write_text("not to be read")
    scene = save_scene(site.content() | {"labels": "labels.csv"})
    quick = (
        f"init={checkpoint}",
        "model.person_height=44",
        "trainer.epochs=1",
        "trainer.steps_per_epoch=20",
        "trainer.lr=1e-4",
    )
    mvdet(
        "adapt",
        f"data.path={scene}",
        f"detector.files={write_box_files(world, Path('boxes'), range(80))}",
        "frames=30",
        *quick,
        "out=out",
    )
    labels = read_positions(Path("out/model_labels.csv"))
    assert len(labels) == 30 and max(labels) < 80
    assert {row["source"] for row in rows("out/model_labels.csv")} == {"model-labelled"}
    assert metrics("out")["agreement_moda"] > 75 and metrics("out")["agreement_frames"] == 3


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
