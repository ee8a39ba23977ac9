"""Footage as recorders leave it: cut, joined, in segments, and named by its time."""

from datetime import UTC, datetime, timedelta
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import refused, save_scene

from mvdet import InputError
from mvdet.datasets import scene_file
from mvdet.footage.recording import Recording
from mvdet.footage.sources import open_source
from mvdet.formats.images import write_image


def numbered(number):
    """Ten bars, which show the number in binary."""
    bits = (number >> np.arange(10)) & 1
    return np.broadcast_to(255 * bits.repeat(16)[:, None], (48, 160, 3)).astype(np.uint8)


def number_in(image):
    return None if image is None else int((image[20, 8::16, 0] > 128) @ (1 << np.arange(10)))


def film(name, numbers, rate=25, first=0, skip=0, options=None, tags=None, mirror=False):
    """H.264 with B-frames, from the stamp `first`, and without its first `skip` packets."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(name), "w") as container:
        container.metadata.update(tags or {})
        settings = {"x264-params": "keyint=12:scenecut=0:b-adapt=0:repeat-headers=1"}
        stream = container.add_stream("libx264", Fraction(rate), options=options or settings)
        stream.codec_context.width, stream.codec_context.height, packets = 160, 48, []
        if mirror:
            stream.set_display_rotation(0, hflip=True)
        for index, number in enumerate(numbers):
            frame = av.VideoFrame.from_ndarray(numbered(number), format="rgb24")
            frame.pts = first + index
            packets += stream.encode(frame)
        container.mux([*packets, *stream.encode()][skip:])
    return Path(name)


def shown(source):
    """In order, after checking that any other order gives the same."""
    found = [number_in(source.read(index)) for index in range(len(source.numbers))]
    for index in np.random.default_rng(0).integers(len(found), size=12):
        assert number_in(source.read(index)) == found[index]
    return found


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi", "asf", "flv", "h264"])
@pytest.mark.parametrize("skip", [0, 5])
@pytest.mark.parametrize("params", ["bframes=0", "b-adapt=0", "b-adapt=0:open-gop=1"])
def test_a_video_gives_what_a_player_shows(suffix, skip, params):
    options = {"x264-params": f"keyint=12:scenecut=0:repeat-headers=1:{params}"}
    path = film(f"a.{suffix}", range(150), skip=skip, options=options)
    source = open_source(path, fps=10 if suffix == "h264" else None)
    assert shown(source) == list(range(12 if skip else 0, 150))
    assert np.median(np.diff(source.times)) == pytest.approx(0.1 if suffix == "h264" else 0.04)


def test_stamps_that_start_again_or_wrap_round():
    joined = film("a.ts", range(130)).read_bytes() + film("b.ts", range(130, 260)).read_bytes()
    Path("joined.ts").write_bytes(joined)
    for path in (Path("joined.ts"), film("wrap.ts", range(260), first=2**33 // 3600 - 140)):
        source = open_source(path)
        assert shown(source) == list(range(260))
        np.testing.assert_allclose(source.times, np.arange(260) / 25, atol=1e-6)


def test_a_mirror_tag_is_honoured():
    assert shown(open_source(film("a.mp4", [1, 2], mirror=True))) == [512, 256]


def test_a_raw_stream_has_no_clock_of_its_own():
    assert open_source(film("a.h264", range(5))).times is None


@pytest.mark.parametrize("frames", ["nvr", "nvr/*.mp4", "list"])
def test_segments_are_one_recording_with_its_gaps(frames):
    names = ["20260301_235958", "20260302_000000", "20260302_000100"]
    paths = [
        film(f"nvr/ch1_{name}.mp4", range(20 * n, 20 * n + 20), 10) for n, name in enumerate(names)
    ]
    for path in paths:
        write_image(path.with_suffix(".jpg"), numbered(999))
    source = open_source(paths if frames == "list" else Path(frames))
    assert shown(source) == list(range(60)) and source.start == datetime(2026, 3, 1, 23, 59, 58)
    assert source.times[[19, 20, 39, 40]] == pytest.approx([1.9, 2, 3.9, 62])


@pytest.mark.parametrize(
    ("suffix", "second", "begins"),
    [
        ("mp4", {}, 2),
        ("ts", {"first": 304}, 30),
        ("mp4", {"tags": {"creation_time": "2026-03-01T09:00:40Z"}}, 40),
    ],
)
def test_segments_with_no_time_in_their_names(suffix, second, begins):
    first = {"first": 4 * (suffix == "ts"), "tags": {"creation_time": "2026-03-01T09:00:00Z"}}
    film(f"nvr/part9.{suffix}", range(20), 10, **first)
    film(f"nvr/part10.{suffix}", range(20, 40), 10, **second)
    source = open_source(Path("nvr"))
    assert shown(source) == list(range(40)) and source.times[20] == pytest.approx(begins)


def test_segments_that_overlap_are_cut_or_refused():
    film("nvr/2026-03-01/09/00.00.mp4", range(50), 10)
    film("nvr/2026-03-01/09/00.03.mp4", range(30, 80), 10)
    assert shown(open_source(Path("nvr"))) == list(range(80))
    with pytest.raises(InputError, match="true `fps`"):
        open_source(Path("nvr"), fps=2)


@pytest.mark.parametrize(
    "name",
    [
        lambda date, n: f"{date:%Y%m%d_%H%M%S}_{date.microsecond // 1000:03}",
        lambda date, n: f"cam2-{date:%Y%m%d%H%M%S}-{n % 4:02}",
        lambda date, n: f"{date:%Y-%m-%dT%H-%M-%S.%f}Z",
        lambda date, n: f"{date.timestamp():.6f}",
        lambda date, n: f"{date.timestamp() * 1000:.0f}",
    ],
)
def test_images_named_by_their_time(name):
    start = datetime(2026, 3, 1, 23, 59, 58, tzinfo=UTC)
    for n in range(16):
        write_image(Path("a", f"{name(start + timedelta(seconds=n / 4), n)}.jpg"), numbered(n))
    source = open_source(Path("a"))
    assert shown(source) == list(range(16)) and source.start.replace(tzinfo=UTC) == start
    np.testing.assert_allclose(source.times, np.arange(16) / 4)


def test_a_counter_after_the_recordings_time_is_a_frame_number():
    for n in (3, 4, 9):
        write_image(Path(f"a/20260301_090000_{n:06}.jpg"), numbered(n))
    assert open_source(Path("a")).numbers.tolist() == [3, 4, 9]


def pairs(recording):
    shots = list(recording.shots(recording.select()))
    assert [shot.number for shot in shots] == list(range(len(shots)))
    return [tuple(map(number_in, shot.images)) for shot in shots]


def test_cameras_whose_stamps_differ_a_little_are_paired():
    for n in range(10):
        write_image(Path(f"b/{1772366370.007 + n / 5:.6f}.jpg"), numbered(n))
        if n not in (0, 4):
            write_image(Path(f"a/{1772366370.012 + n / 5:.6f}.jpg"), numbered(n))
    recording = Recording({name: open_source(Path(name)) for name in "ab"})
    assert pairs(recording) == [(None if n in (0, 4) else n, n) for n in range(10)]


@pytest.mark.parametrize("kind", ["video", "images"])
def test_the_frames_go_on_when_the_first_camera_ends(kind):
    for n in range(10):
        write_image(Path(f"a/{n}.jpg"), numbered(n))
    first = film("a.mp4", range(10)) if kind == "video" else Path("a")
    recording = Recording({"a": open_source(first), "b": open_source(film("b.mp4", range(100)))})
    assert pairs(recording) == [(n if n < 10 else None, n) for n in range(100)]
    assert recording.time(99) == pytest.approx(99 / 25)


def test_a_wrong_rate_is_mended_by_the_cameras_own_fps(site):
    content = site.content() | {"fps": 7, "start_time": "2026-03-01T09:00:00+01:00"}
    for camera in content["cameras"]:
        camera |= {"frames": str(film(f"{camera['name']}.mp4", range(8), 30)), "stretched": True}
    assert "give each camera its own `fps`" in refused("detect", f"data.path={save_scene(content)}")
    for camera in content["cameras"]:
        camera["fps"] = 7
    (shot,) = scene_file.read(save_scene(content)).footage.shots([7])
    assert (shot.time, shot.date.isoformat()) == (pytest.approx(1), "2026-03-01T09:00:01+01:00")


def test_a_tag_in_another_encoding_does_no_harm():
    path = film("tagged.mkv", range(5), tags={"title": "cafe"})
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("latin-1")))
    assert number_in(open_source(path).read(3)) == 3
