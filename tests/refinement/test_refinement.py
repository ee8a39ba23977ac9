from dataclasses import replace
from pathlib import Path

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
    write_box_files,
)
from scipy.spatial.distance import cdist

from mvdet.datasets.rendered import demo_world, make_world, ring_rig
from mvdet.datasets.rendered.figure import Figure
from mvdet.datasets.rendered.files import write_scene
from mvdet.datasets.rendered.room import CLASSES, PERSON
from mvdet.detections import Detections
from mvdet.footage import Shot
from mvdet.formats.images import write_image
from mvdet.fusion.people import Fuser
from mvdet.fusion.settings import FusionSettings
from mvdet.fusion.sightings import Sightings
from mvdet.geometry.camera import lift
from mvdet.geometry.grid import Grid
from mvdet.geometry.polygons import box_iou
from mvdet.geometry.rig import Rig
from mvdet.refinement.background import BackgroundMasks
from mvdet.refinement.backprojection import BackProjection
from mvdet.refinement.cost import _NEAREST, Cost
from mvdet.refinement.floor import read_floor
from mvdet.refinement.settings import FitSettings
from mvdet.scene import Site

HALL = Grid((0, 10), (0, 8))
RIG = ring_rig(HALL, 4, (640, 360))


@pytest.fixture(scope="module")
def hall():
    return make_world(RIG, HALL, frames=12, people=8, seed=5)


def test_refinement_tightens_boxes_and_finds_heights(hall):
    options = FitSettings.parse(defaults("detect", "refine=semantic")["refine"]["fit"])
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
    assert np.nanmean(after) >= np.nanmean(before) + 0.1
    assert np.median(errors) <= 0.05
    assert len(refine(Detections(), [None] * 4)) == 0


def mean_iou(boxes, exact):
    return np.nanmean(np.diag(box_iou(boxes.reshape(-1, 4), exact.reshape(-1, 4))))


def seen_in(hall, frame):
    """The person masks, and the exact boxes."""
    pictures = [hall.render(view, frame) for view in range(4)]
    exact = RIG.clip(np.stack([picture.boxes for picture in pictures], axis=1))
    return [picture.classes == PERSON for picture in pictures], exact


def test_on_a_rig_that_is_a_little_off_the_output_is_no_worse_than_the_input(hall):
    off = Rig(camera.turned([0.4, (-1) ** view * 0.8, 0]) for view, camera in enumerate(RIG))
    refine = BackProjection(Site(off, HALL), FitSettings())
    gains = []
    for frame in range(0, 12, 3):
        masks, exact = seen_in(hall, frame)
        truth = hall.tracks[frame]
        projected = Detections(truth.xy, truth.score, boxes=off.boxes(truth.xy))
        found = exact_boxes(hall, frame)
        fused = Fuser(off, FusionSettings())(Sightings.of(off, found), found)
        fused = fused[cdist(truth.xy, fused.xy).argmin(axis=1)]
        refined = refine(fused, masks)
        np.testing.assert_array_equal(refined.boxes[fused.detected], fused.boxes[fused.detected])
        np.testing.assert_array_equal(refined.heights, fused.heights)
        gains.append(
            [
                mean_iou(after.boxes, exact) - mean_iou(before.boxes, exact)
                for before, after in ((projected, refine(projected, masks)), (fused, refined))
            ]
        )
    after_a_model, after_fusion = np.mean(gains, axis=0)
    assert after_a_model > 0.08 and after_fusion >= 0


def test_good_boxes_stay_and_nothing_moves_without_a_mask(hall):
    refine = BackProjection(Site(RIG, HALL), FitSettings())
    masks, exact = seen_in(hall, 0)
    good = replace(hall.tracks[0], boxes=exact)
    assert mean_iou(refine(good, masks).boxes, exact) > 0.95

    rough = Detections(good.xy + 0.2, good.score, boxes=RIG.boxes(good.xy + 0.2))
    empty = np.zeros_like(masks[0])
    unmasked = refine(rough, [empty, empty, None, None])
    np.testing.assert_array_equal(unmasked.boxes, rough.boxes)
    assert np.isnan(unmasked.heights).all()
    partly = refine(rough, [masks[0], masks[1], empty, None])
    np.testing.assert_array_equal(partly.boxes[:, 2:], rough.boxes[:, 2:])
    assert mean_iou(partly.boxes[:, :2], exact[:, :2]) > mean_iou(rough.boxes[:, :2], exact[:, :2])


def test_a_change_of_exposure_is_not_taken_for_people(hall):
    shots = [Shot(frame, 0, [hall.render(0, frame).image]) for frame in range(12)]
    masks = BackgroundMasks(1, shots)
    brighter = (1.3 * shots[0].images[0]).clip(0, 255).astype(np.uint8)
    people = hall.render(0, 0).classes == PERSON
    found = masks(0, 0, brighter)
    assert found[~people].mean() < 0.05 and found[people].mean() > 0.5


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

    fast = Cost(weights[None].astype(np.float32), axes, np.ones((2, 1), bool), 0.35)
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
    area = read_floor(Path("refined/area.npz"), HALL)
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
    assert {row["height"] for row in rows("out/detections.csv")} == {""}  # It saw no person.
    assert "it has sky, person" in refused(
        *arguments, "refine.segmenter=tiny", "refine.ground=[lawn]"
    )
    assert "could not be loaded" in refused(*arguments, "refine.segmenter=./absent")
    assert "'tiny' could not be loaded" in refused(
        "detect", "method=fusion", f"data.path={site.path}", "detector.model=tiny"
    )
