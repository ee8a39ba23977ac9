"""One rig, written in many ways, gives the same people."""

import json
import struct
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from helpers import detect, read_site, refused, save_scene
from scipy.spatial.transform import Rotation

from mvdet.evaluation.clear import score_ground
from mvdet.formats.calibration import read_calibration
from mvdet.formats.calibration.keys import to_keys
from mvdet.geometry.lens import FisheyeLens, OpenCVLens
from mvdet.training.deepmcd.miniatures import write_tsai

FRAMES = "start=88"
UTM = np.array([533_210.37, 5_152_980.81, 0])


def pose(camera):
    return np.column_stack([camera.R, -camera.R @ camera.centre])


def moved(rig, turn, shift=(0, 0, 0), scale=1):
    return [replace(c, R=c.R @ turn.T, centre=(turn @ c.centre + shift) * scale) for c in rig]


def tilted(rig, content, scale):
    """A world like COLMAP's, in which the floor is anywhere."""
    turn, shift = Rotation.from_rotvec([0.7, -1.1, 0.4]).as_matrix(), np.array([1, -2, 3])
    corners = (np.array([[0, 0, 0], [2, 0, 0], [1, 3, 0]]) @ turn.T + shift) * scale
    content["floor"] = dict(zip(("origin", "x", "y"), corners.tolist(), strict=True))
    return moved(rig, turn, shift, scale)


def in_units(units, scale):
    def write(rig, content):
        content["units"] = units
        return [to_keys(camera) for camera in moved(rig, np.eye(3), scale=scale)]

    return write


def rounded(rig, content):
    return [to_keys(c) | {"R": c.R.round(4).tolist()} for c in rig]


def negated_matrix(rig, content):
    for camera in rig:
        np.savetxt(f"{camera.name}.txt", -0.03 * camera.K @ pose(camera))
    return [f"{camera.name}.txt" for camera in rig]


def inline_matrix(rig, content):
    return [{"P": (camera.K @ pose(camera)).tolist()} for camera in rig]


def opencv(suffix):
    def write(rig, content):
        for c in rig:
            parts = {
                "in": {"camera_matrix": c.K, "distortion_coefficients": np.zeros(5)},
                "ex": {"rvec": cv2.Rodrigues(c.R)[0], "tvec": pose(c)[:, 3].copy()},
            }
            for part, values in parts.items():
                storage = cv2.FileStorage(f"{part}{c.name}{suffix}", cv2.FILE_STORAGE_WRITE)
                for key, value in values.items():
                    storage.write(key, value)
                storage.release()
        return [[f"in{c.name}{suffix}", f"ex{c.name}{suffix}"] for c in rig]

    return write


def tsai(rig, content):
    content["units"] = "mm"
    for camera in rig:
        write_tsai(Path(f"{camera.name}.xml"), camera.resized((960, 720)))
    return [f"{camera.name}.xml" for camera in rig]


def ros(rig, content):
    for c in rig:
        info = {
            "image_width": 320,
            "image_height": 240,
            "camera_matrix": {"rows": 3, "cols": 3, "data": c.K.ravel().tolist()},
            "distortion_model": "plumb_bob",
            "distortion_coefficients": {"rows": 1, "cols": 5, "data": [0] * 5},
            "projection_matrix": {"rows": 3, "cols": 4, "data": np.eye(3, 4).ravel().tolist()},
        }
        Path(f"{c.name}.yaml").write_text(yaml.safe_dump(info))
    return [{"file": f"{c.name}.yaml", "R": c.R.tolist(), "t": to_keys(c)["t"]} for c in rig]


def kalibr(rig, content):
    poses = [np.vstack([pose(camera), [0, 0, 0, 1]]) for camera in rig]
    corners = np.array([[0, 0, 0, 1], [1, 0, 0, 1], [0, 1, 0, 1]]) @ poses[0][:3].T
    content["floor"] = dict(zip(("origin", "x", "y"), corners.tolist(), strict=True))
    chain = {
        f"cam{n}": {
            "intrinsics": c.K[[0, 1, 0, 1], [0, 1, 2, 2]].tolist(),
            "distortion_model": "radtan",
            "distortion_coeffs": [0] * 4,
            "resolution": [320, 240],
        }
        | ({"T_cn_cnm1": (poses[n] @ np.linalg.inv(poses[n - 1])).tolist()} if n else {})
        for n, c in enumerate(rig)
    }
    Path("chain.yaml").write_text("%YAML:1.0\n" + yaml.safe_dump(chain))
    return [{"file": "chain.yaml", "camera": name} for name in chain]


def colmap(rig, content):
    content["scale"], cameras, images = 2.5, "# comment\n", "# comment\n"
    for n, c in enumerate(tilted(rig, content, 0.4)):
        x, y, z, w = Rotation.from_matrix(c.R).as_quat()
        cameras += f"{n} SIMPLE_RADIAL 320 240 {c.K[0, 0]} {c.K[0, 2] + 0.5} {c.K[1, 2] + 0.5} 0\n"
        images += f"{n} {w} {x} {y} {z} {' '.join(map(str, pose(c)[:, 3]))} {n} {c.name}.jpg\n\n"
    Path("sparse").mkdir()
    Path("sparse/cameras.txt").write_text(cameras)
    Path("sparse/images.txt").write_text(images)
    return ["sparse"] * len(rig)


def colmap_binary(rig, content):
    colmap(rig, content)
    cameras = images = struct.pack("<Q", len(rig))
    for row in map(str.split, Path("sparse/cameras.txt").read_text().splitlines()[1:]):
        cameras += struct.pack("<IIQQ4d", int(row[0]), 2, 320, 240, *map(float, row[4:]))
    for row in map(str.split, Path("sparse/images.txt").read_text().splitlines()[1::2]):
        images += struct.pack("<I7dI", int(row[0]), *map(float, row[1:8]), int(row[8]))
        images += row[9].encode() + struct.pack("<xQddq", 1, 5, 5, -1)
    Path("binary").mkdir()
    Path("binary/cameras.bin").write_bytes(cameras)
    Path("binary/images.bin").write_bytes(images)
    return ["binary"] * len(rig)


def one_file_each(suffix, keys):
    def write(rig, content):
        for camera in rig:
            Path(camera.name + suffix).write_text(json.dumps(keys(camera)))
        return [camera.name + suffix for camera in rig]

    return write


def projection(camera, shift=(0, 0)):
    return (camera.K - np.pad(np.c_[list(shift)], [(0, 1), (2, 0)])) @ pose(camera)


ai_city = one_file_each(
    ".json",
    lambda c: {"camera projection matrix": projection(c).tolist(), "homography matrix": [1] * 9},
)
deepstream = one_file_each(
    ".yml",
    lambda c: {"projectionMatrix_3x4_w2p": projection(c).tolist(), "modelInfo": {"height": 1.7}},
)
deepstream_centred = one_file_each(
    ".yml", lambda c: {"projectionMatrix_3x4": projection(c, (160, 120)).ravel().tolist()}
)


def panoptic(rig, content):
    cameras = [
        {"name": c.name, "K": c.K.tolist(), "distCoef": [0] * 5, "resolution": c.size}
        | {"R": c.R.tolist(), "t": pose(c)[:, 3:].tolist()}
        for c in rig
    ]
    Path("panoptic.json").write_text(json.dumps({"calibDataSource": "x", "cameras": cameras}))
    return ["panoptic.json"] * len(rig)


def easymocap(rig, content):
    names = {"names": [camera.name for camera in rig]}
    inner = {f"K_{c.name}": c.K.tolist() for c in rig}
    outer = {
        f"{key}_{c.name}": value.tolist()
        for c in rig
        for key, value in {"R": cv2.Rodrigues(c.R)[0], "Rot": c.R, "T": pose(c)[:, 3]}.items()
    }
    Path("intri.yml").write_text(yaml.safe_dump(names | inner))
    Path("extri.yml").write_text(yaml.safe_dump(names | outer))
    return [["intri.yml", "extri.yml"]] * len(rig)


def pose2sim(rig, content):
    tables = [
        f'[int_{c.name}]\nname = "{c.name}"\nsize = [320.0, 240.0]\nmatrix = {c.K.tolist()}\n'
        f"rotation = {cv2.Rodrigues(c.R)[0].ravel().tolist()}\ntranslation = {to_keys(c)['t']}\n"
        for c in rig
    ]
    Path("calib.toml").write_text("".join(tables))
    return ["calib.toml"] * len(rig)


def anipose(rig, content):
    content["units"] = "mm"
    tables = [
        f'[cam_{n}]\nname = "{c.name}"\nsize = [320, 240]\nmatrix = {c.K.tolist()}\n'
        f"distortions = [0, 0, 0, 0, 0]\nrotation = {cv2.Rodrigues(c.R)[0].ravel().tolist()}\n"
        f"translation = {to_keys(c)['t']}\n"
        for n, c in enumerate(tilted(rig, content, 1000))
    ]
    Path("calibration.toml").write_text("".join(tables) + "[metadata]\n")
    return ["calibration.toml"] * len(rig)


def nvidia(rig, content):
    sensors = [
        {"id": c.name, "intrinsicMatrix": c.K.tolist(), "extrinsicMatrix": pose(c).tolist()}
        for c in rig
    ]
    sensors[0] = {"id": rig[0].name, "cameraMatrix": (-rig[0].K @ pose(rig[0])).tolist()}
    Path("calibration.json").write_text(json.dumps({"sensors": sensors}))
    return ["calibration.json"] * len(rig)


def rewrite(content, calibrations):
    for camera, calibration in zip(content["cameras"], calibrations, strict=True):
        camera["calibration"] = calibration
    return save_scene(content)


@pytest.fixture
def expected(checkpoint, site):
    return detect(checkpoint, site.path, FRAMES)


def agreement(found, expected, radius, back=lambda xy: xy):
    found = {frame: replace(people, xy=back(people.xy)) for frame, people in found.items()}
    counts = score_ground(found, expected, radius)
    assert counts.hits > 30
    return min(counts.precision, counts.recall)


@pytest.mark.parametrize(
    "write",
    [
        *(in_units("cm", 100), in_units("MM", 1000), rounded, negated_matrix, inline_matrix),
        *(opencv(".xml"), opencv(".yml"), tsai, ros, kalibr, colmap, anipose, nvidia),
    ],
)
def test_each_format_gives_the_same_positions(write, world, site, checkpoint, expected):
    content = site.content()
    scene = rewrite(content, write(world.rig, content))
    # Rounding changes the rig a little, and a peak between two cells may then go to the other.
    radius = 0.05 if write is rounded else 0.02
    assert agreement(detect(checkpoint, scene, FRAMES), expected, radius) == 100


@pytest.mark.parametrize(
    "write",
    [colmap_binary, ai_city, deepstream, deepstream_centred, panoptic, easymocap, pose2sim],
)
def test_further_formats_give_the_same_cameras(write, world, site):
    content = site.content()
    for found, true in zip(
        read_site(rewrite(content, write(world.rig, content))).rig, world.rig, strict=True
    ):
        np.testing.assert_allclose(projection(found), projection(true), atol=1e-6)


def test_utm_coordinates(world, site, checkpoint, expected):
    content = site.content()
    content["area"] = {
        "x": [float(UTM[0]), float(UTM[0] + 6)],
        "y": [float(UTM[1]), float(UTM[1] + 5)],
    }
    scene = rewrite(content, map(to_keys, moved(world.rig, np.eye(3), UTM)))
    assert (
        agreement(detect(checkpoint, scene, FRAMES), expected, 0.02, lambda xy: xy - UTM[:2]) == 100
    )


@pytest.mark.parametrize(
    ("turn", "area"),
    [
        (np.diag([1, -1, -1]), {"x": [0, 6], "y": [-5, 0]}),
        (np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]]), {"x": [-5, 0], "y": [0, 6]}),
    ],
)
def test_z_down_and_turned_axes(turn, area, world, site, checkpoint, expected):
    scene = rewrite(site.content() | {"area": area}, map(to_keys, moved(world.rig, turn)))
    assert (
        agreement(detect(checkpoint, scene, FRAMES), expected, 0.25, lambda xy: xy @ turn[:2, :2])
        >= 95
    )


def test_twelve_cameras_in_any_order(site, checkpoint):
    content = site.content()
    content["cameras"] = [c | {"name": f"C{n + 1}"} for n, c in enumerate(content["cameras"] * 3)]
    numbered = detect(checkpoint, save_scene(content), FRAMES)
    content["cameras"] = [
        c | {"name": f"{c['name']}x"} for c in sorted(content["cameras"], key=lambda c: c["name"])
    ]
    assert agreement(detect(checkpoint, save_scene(content), FRAMES), numbered, 1e-6) == 100


@pytest.mark.parametrize(
    "lens", [FisheyeLens(0.1, -0.02), OpenCVLens(-0.1, 0.02, 0.001, 0, 0.001, 0.03, 0.01, 0.002)]
)
def test_lenses_come_through_a_scene_file(lens, world, site):
    scene = rewrite(site.content(), [to_keys(replace(c, lens=lens)) for c in world.rig])
    assert read_site(scene).rig[0].lens == lens


@pytest.mark.parametrize(
    ("write", "key", "cause"), [(colmap, "scale", "no scale"), (kalibr, "floor", "no floor")]
)
def test_what_a_format_lacks_is_named(write, key, cause, world, site):
    content = site.content()
    calibrations = write(world.rig, content)
    del content[key]
    assert f"camera 'C1': this format has {cause}" in refused(
        "detect", f"data.path={rewrite(content, calibrations)}"
    )


@pytest.mark.parametrize(
    ("name", "camera", "focal", "size", "posed"),
    [
        ("opencv/left_intrinsics-excerpt.yml", "", 535.916, (640, 480), False),
        ("ros/test_calibration.yaml", "", 1168.68, (640, 480), False),
        ("kalibr/camchain.yaml", "", 863.728, (1280, 720), True),
        ("colmap", "02", 1847.53, (1919, 1079), True),
        ("anipose/calibration.toml", "mid", 759.105, (1280, 1024), True),
        ("nvidia/calibration-excerpt.json", "", 732.999, (1920, 1080), True),
    ],
)
def test_real_files(data, name, camera, focal, size, posed):
    found = read_calibration(data / "rigs" / name, camera)
    assert (found.K[0, 0], found.size, found.R is not None) == (
        pytest.approx(focal, abs=1e-3),
        size,
        posed,
    )


def test_real_kalibr_chain_has_a_stereo_baseline(data):
    second = read_calibration(data / "rigs/kalibr/kalibr_imucam_chain.yaml", "cam1").camera("cam1")
    np.testing.assert_allclose(second.centre, [0.05, 0, 0], atol=0.01)
