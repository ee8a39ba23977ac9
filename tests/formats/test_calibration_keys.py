"""What a calibration file says is read, or refused; it is never skipped."""

import json
import time
from pathlib import Path

import numpy as np
import pytest
import yaml

from mvdet import InputError
from mvdet.formats.calibration import Calibration, read_calibration
from mvdet.geometry.lens import FisheyeLens, OpenCVLens

K = [1000, 0, 960, 0, 1000, 540, 0, 0, 1]
TERMS = [-0.35, 0.15, 0, 0]


def read(content, name="cam.json", camera=""):
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return read_calibration(Path(name), camera)


@pytest.mark.parametrize(
    ("keys", "kind"),
    [
        ({"distortion_coeffs": TERMS}, OpenCVLens),
        ({"distCoef": TERMS, "dist_coeffs_std_dev": [1] * 4, "distance": 3}, OpenCVLens),
        ({"Camera.k1": -0.35, "Camera.k2": 0.15}, OpenCVLens),
        ({"D": TERMS, "camera_model": "pinhole", "distortion_model": "plumb_bob"}, OpenCVLens),
        ({"D": TERMS, "camera_model": "fisheye"}, FisheyeLens),
        ({"D": TERMS, "is_fisheye": 1}, FisheyeLens),
        ({"k1": -0.35, "k2": 0.15, "camera_model": "OPENCV_FISHEYE"}, FisheyeLens),
    ],
)
def test_the_lens_under_any_usual_name(keys, kind):
    assert read({"K": K} | keys).lens == kind(-0.35, 0.15)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"radial_terms": TERMS}, "'radial_terms' seems to describe the lens"),
        ({"optics": {"k1": -0.35}}, "'optics.k1' seems"),
        ({"D": TERMS, "xi": 1.2}, "'xi' seems"),
        ({"D": TERMS, "camera_model": "omni"}, "'omni' is not supported"),
        ({"D": TERMS, "dist": [0.1] * 4}, "'D' and 'dist' disagree"),
    ],
)
def test_a_lens_that_is_not_read_is_refused(keys, cause):
    with pytest.raises(InputError, match=f"cam.json: .*{cause}"):
        read({"K": K} | keys)


def storage(**nodes):
    inner = "".join(f"<{key}>{' '.join(map(str, row))}</{key}>" for key, row in nodes.items())
    return f'<?xml version="1.0"?>\n<opencv_storage>{inner}</opencv_storage>\n'


def test_the_size_from_opencvs_interactive_tool():
    assert read(storage(cameraResolution=[1920, 1080], K=K), "cam.xml").size == (1920, 1080)


def test_a_long_list_in_opencv_xml_is_not_walked_item_by_item():
    start = time.process_time()
    assert read(storage(K=K, points=[1] * 200_000), "cam.xml").K[0, 0] == 1000
    assert time.process_time() - start < 10  # Against minutes.


def test_a_ros_echo_has_no_pose():
    message = {"width": 1920, "height": 1080, "D": TERMS, "K": K, "R": np.eye(3).ravel().tolist()}
    found = read(f"{yaml.safe_dump(message | {'P': [0] * 12})}---\n" * 2, "echo.yaml")
    assert (found.lens.k1, found.size, found.R) == (-0.35, (1920, 1080), None)


def test_opencvs_stereo_pair():
    pair = {"M1": K, "D1": TERMS, "M2": K, "D2": [0.2] * 4, "R": [0, 0, 0], "T": [-0.1, 0, 0]}
    left, right = (read(pair, camera=name) for name in ("left", "2"))
    assert (left.lens.k1, left.t[0], right.lens.k1, right.t[0]) == (-0.35, 0, 0.2, -0.1)
    with pytest.raises(InputError, match=r"`camera:`.*1, 2"):
        read(pair, camera="north")


@pytest.mark.parametrize(
    ("content", "name"), [("1 0 5\n0 1 2\n0 0 1\n", "H.txt"), ({"homography": K}, "H.json")]
)
def test_a_homography_alone_is_shown_the_way(content, name):
    with pytest.raises(InputError, match="mvdet calibrate points="):
        read(content, name)


@pytest.mark.parametrize(
    ("centre", "frames"),
    [
        *(((934, 444), size) for size in [(640, 360), (960, 540), (704, 576), (1080, 1920)]),
        ((320, 240), (704, 576)),
        ((960, 540), (1920, 1200)),
    ],
)
def test_frames_that_do_not_suit_an_unstated_size_are_refused(centre, frames):
    own = np.array([[1700, 0, centre[0]], [0, 1700, centre[1]], [0, 0, 1]])
    with pytest.raises(InputError, match="`size: "):
        Calibration(own, None, np.eye(3), np.ones(3)).camera("c", frames=frames)


def test_wildtracks_own_principal_points_suit_full_hd(data):
    for path in data.glob("wildtrack/calibrations/intrinsic_zero/*.xml"):
        posed = read_calibration(path) | Calibration(R=np.eye(3), t=np.ones(3))
        assert posed.camera("c", frames=(1920, 1080)).size == (1920, 1080)


def test_deepstreams_real_matrix_counts_from_the_middle(data):
    camera = read_calibration(data / "shop/camInfo.yml").camera("shop", frames=(1920, 1080))
    np.testing.assert_allclose(camera.K[:2, 2], [960, 540], atol=60)
