"""Tiny stand-ins for Caltech and EPFL-RLC: rendered people, in the official layouts."""

import struct
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy.io import savemat
from scipy.spatial.transform import Rotation

from mvdet.datasets import epfl_rlc
from mvdet.datasets.common import build_rig
from mvdet.datasets.rendered import make_world, ring_rig
from mvdet.datasets.rendered.world import Picture
from mvdet.detections import Array
from mvdet.formats.calibration import read_calibration
from mvdet.formats.files import write_json
from mvdet.formats.images import encode_image, write_image
from mvdet.formats.positions import write_labels
from mvdet.formats.seq import MAGIC
from mvdet.geometry.camera import Camera
from mvdet.geometry.grid import Grid
from mvdet.geometry.polygons import box_iou
from mvdet.geometry.rig import Rig
from mvdet.scene.examples import Examples, Kind
from mvdet.training.data.negatives import Cells, cell_examples, with_hard_negatives

_FIRST_FRAME = 100_000


def write_seq(path: Path, images: list[Array], padding: int = 16) -> None:
    height, width = images[0].shape[:2]
    header = bytearray(MAGIC.ljust(1024, b"\0"))
    struct.pack_into("<iI", header, 28, 3, 1024)
    struct.pack_into("<9Id", header, 548, width, height, 24, 8, 0, 201, len(images), 0, 0, 30.0)
    records = [
        struct.pack("<I", len(data) + 4)
        + data
        + struct.pack("<IH", *divmod(33 * n, 1000)).ljust(padding, b"\0")
        for n, data in enumerate(map(encode_image, images))
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes(header) + b"".join(records))


def _write_vbb(path: Path, pictures: list[Picture]) -> None:
    fields = np.dtype([(name, object) for name in ("id", "pos", "posv", "occl", "lock")])
    lists = np.empty((1, len(pictures)), object)
    for frame, picture in enumerate(pictures):
        objects = []
        for index in np.flatnonzero(picture.shown > 0):
            box = picture.boxes[index]
            shown = picture.shown[index]
            full = np.append(box[:2] + 1, box[2:] - box[:2])
            objects.append((index + 1, full, full * [1, 1, 1, shown] * (shown < 1), shown < 1, 0))
        lists[0, frame] = np.array([objects], fields) if objects else np.empty((0, 0))
    people = len(pictures[0].shown)
    labels = np.array([["person"] * people], object)
    content = {"nFrame": len(pictures), "objLists": lists, "maxObj": people, "objLbl": labels}
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        savemat(file, {"A": content, "vers": 1.4})


def write_caltech(root: Path, clips: int, frames: int = 60) -> None:
    grid = Grid((0, 9), (0, 9))
    names = [f"{part}/V{index:03d}" for part in ("set00", "set06") for index in range(clips)]
    for seed, name in enumerate(names):
        rig = Rig([ring_rig(grid, len(names), (640, 480))[seed]])
        world = make_world(rig, grid, frames, people=7, fps=3, outfit_frames=6, seed=100 + seed)
        pictures = [world.render(0, frame) for frame in range(frames)]
        write_seq(root / "videos" / f"{name}.seq", [picture.image for picture in pictures])
        _write_vbb(root / "annotations" / f"{name}.vbb", pictures)


def write_tsai(path: Path, camera: Camera, kappa1: float = 0.0) -> None:
    """In millimetres, for a right-handed camera whose own lens is left out."""
    (fx, _, cx), (_, fy, cy), _ = camera.K
    pose = [*(-1000 * camera.R @ camera.centre), *Rotation.from_matrix(camera.R).as_euler("xyz")]
    sensor = dict.fromkeys(("dx", "dy", "dpx", "dpy"), 0.005) | {"ncx": 1, "nfx": 1}
    groups = {
        "Geometry": {"width": camera.size[0], "height": camera.size[1]} | sensor,
        "Intrinsic": {"focal": fy * 0.005, "kappa1": kappa1, "cx": cx, "cy": cy, "sx": fx / fy},
        "Extrinsic": dict(zip(("tx", "ty", "tz", "rx", "ry", "rz"), pose, strict=True)),
    }
    root = ElementTree.Element("Camera", name=camera.name)
    for tag, values in groups.items():
        ElementTree.SubElement(root, tag, {key: str(value) for key, value in values.items()})
    path.parent.mkdir(parents=True, exist_ok=True)
    ElementTree.ElementTree(root).write(path, xml_declaration=True, encoding="utf-8")


def _image_name(view: int, frame: int) -> str:
    return f"cam{view}/RLCAFTCONF-C{view}_{_FIRST_FRAME + frame}.jpeg"


def _view_entry(view: int, box: Array) -> dict[str, object]:
    corners = np.rint(box).clip(0, [479, 269] * 2) if np.isfinite(box).all() else [0, -1, -1, -1]
    named = zip(("xmin", "ymin", "xmax", "ymax"), map(int, corners), strict=True)
    return {"viewNum": view, **dict(named)}


def write_epfl_rlc(root: Path, frames: int, labelled: int) -> None:
    """`labels.csv` has `labelled` whole frames from the validation stretch, and as many to test."""
    grid = epfl_rlc.make_grid(-4.5, -8.5, 0.2)
    # Half a turn about X gives the real data set's world, in which Z points down.
    turn = np.array([1, -1, -1])
    calibrations = {}
    mirrored = Grid(grid.x, (-grid.y[1], -grid.y[0]))
    for name, camera in zip(epfl_rlc.NAMES, ring_rig(mirrored, 3, (1920, 1080)), strict=True):
        path = root / "calibration" / f"calibration_{name}.xml"
        write_tsai(
            path, Camera(name, camera.K, camera.R * turn, camera.centre * turn, camera.size), -1e-4
        )
        calibrations[name] = read_calibration(path)
    rig = Rig(
        camera.resized(epfl_rlc.FRAME_SIZE) for camera in build_rig(calibrations, {}, 0.001, grid)
    )
    world = make_world(rig, grid, frames, people=4, fps=1, clutter=1, outfit_frames=1, seed=7)
    for view, frame in np.ndindex(3, frames):
        write_image(root / "frames" / _image_name(view, frame), world.render(view, frame).image)

    cell_boxes = rig.boxes(grid.centres)
    positions = [
        {
            "numPosition": number,
            "views": [_view_entry(*pair) for pair in enumerate(cell_boxes[cell])],
        }
        for number, cell in enumerate(epfl_rlc.cell_of(np.arange(grid.cells)))
    ]
    write_json(root / "mv_examples" / "positions_55x45.json", positions)
    rng = np.random.default_rng(0)
    labels = world.labels()
    cells = Cells(lambda view, frame: world.render(view, frame).image, grid, cell_boxes)
    easy = cell_examples(cells, labels, 12, rng)
    examples: Examples = with_hard_negatives(easy, {Kind.SHIFTED: 1, Kind.MIXED: 1}, rng)
    for kind, name in epfl_rlc.FILES.items():
        part = examples[examples.kind == kind]
        entries = []
        for numbers, boxes in zip(part.frames, part.boxes, strict=True):
            views = [
                _view_entry(v, boxes[v]) | {"imageFile": _image_name(v, numbers[v])}
                for v in range(3)
            ]
            if kind == Kind.EASY:
                others = rig.boxes(labels[numbers[0]].xy)
                for v, entry in enumerate(views):
                    entry["pedestrian"] = int((box_iou(boxes[v, None], others[:, v]) >= 0.5).any())
            entries.append({"views": views})
        write_json(root / "mv_examples" / name, entries)
    stretches = [
        np.linspace(low * frames, high * frames - 1, labelled)
        for low, high in ((0.7, 0.79), (0.82, 1))
    ]
    whole = np.concatenate(stretches).astype(int).tolist()
    write_labels(root / "labels.csv", {_FIRST_FRAME + frame: labels[frame] for frame in whole})


def write_miniatures(root: Path, clips: int, frames: int, labelled: int) -> None:
    write_caltech(root / "caltech", clips)
    write_epfl_rlc(root / "epfl_rlc", frames, labelled)
