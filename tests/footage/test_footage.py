import logging
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from mvdet import InputError
from mvdet.footage.folder import ImageFolder
from mvdet.footage.recording import Recording
from mvdet.formats.images import write_image
from mvdet.formats.video import VideoFile


def picture(level, size=(64, 48)):
    return np.full((*size[::-1], 3), level, np.uint8)


def folder(name, numbers):
    for number in numbers:
        write_image(Path(name, f"cam7_{number}.jpg"), picture(10 * number))
    return Path(name)


def video(name, images, rate=10, codec="libx264", rotation=0):
    with av.open(name, "w") as container:
        stream = container.add_stream(
            codec, Fraction(rate), options={"g": "6", "sc_threshold": "0"}
        )
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if rotation:
            stream.set_display_rotation(rotation)
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode())
    return Path(name)


def levels(recording):
    return {
        shot.number: [None if image is None else round(image.mean() / 10) for image in shot.images]
        for shot in recording.shots(recording.select())
    }


@pytest.fixture
def notices(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("mvdet"), "propagate", True)
    return caplog


def test_lost_frames_are_reported_and_shift_nothing(notices):
    a, b = folder("a", [1, 3, 4, 10]), folder("b", [1, 2, 3, 4, 10])
    cut = b / "cam7_3.jpg"
    cut.write_bytes(cut.read_bytes()[:-20])
    (b / "cam7_4.jpg").write_bytes(b"")
    found = levels(Recording({"a": ImageFolder(a), "b": ImageFolder(b)}))
    assert found == {1: [1, 1], 2: [None, 2], 3: [3, None], 4: [4, None], 10: [10, 10]}
    assert "frame 2 lacks camera 'a'" in notices.text and "cam7_3.jpg" in notices.text


def test_grey_rgba_and_upper_case_images_among_junk():
    path = folder("a", [1])
    cv2.imwrite("a/2.png", np.full((48, 64), 20, np.uint8))
    cv2.imwrite("a/3.png", np.full((48, 64, 4), 30, np.uint8))
    write_image(path / "4.JPG", picture(40))
    for junk in ("Thumbs.db", ".DS_Store", "._1.jpg", "notes 5.txt"):
        (path / junk).write_text("junk")
    assert levels(Recording({"a": ImageFolder(path)})) == {n: [n] for n in (1, 2, 3, 4)}


def test_two_files_of_one_number_are_refused():
    write_image(folder("a", [1]) / "other_01.png", picture(0))
    with pytest.raises(InputError, match="both frame 1"):
        ImageFolder(Path("a"))


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.mkv", "libx264"),
        ("a.ts", "libx264"),
        ("a.avi", "mpeg4"),
        ("a.avi", "libx264"),
    ],
)
def test_video_frames_come_right_in_any_order(name, codec):
    source = VideoFile(video(name, [picture(10 * n) for n in range(25)], codec=codec))
    order = [*range(25), 3, 3, 24, 0, 13, 12, 18]
    assert [round(source.read(n).mean() / 10) for n in order] == order


def test_cameras_pair_by_time_across_rates_sizes_and_offsets():
    first = video("a.mp4", [picture(10 * n) for n in range(10)], rate=10)
    second = video("b.mp4", [picture(30 + 5 * n, (128, 96)) for n in range(20)], rate=20)
    recording = Recording({"a": VideoFile(first), "b": VideoFile(second)}, [0, 0.3])
    assert levels(recording) == {
        n: [n if n < 10 else None, n if n >= 3 else None] for n in range(13)
    }
    assert recording.time(5) == pytest.approx(0.5)


def test_a_corrupt_video_frame_shifts_nothing(notices):
    path = video("a.avi", [picture(10 * n) for n in range(6)], codec="mjpeg")
    with av.open(str(path)) as container:
        packet = list(container.demux())[3]
    path.write_bytes(path.read_bytes().replace(bytes(packet), bytes(packet.size)))
    assert levels(Recording({"a": VideoFile(path)})) == {n: [n] for n in (0, 1, 2, 4, 5)}
    assert "frame 3 is corrupt" in notices.text


def test_rotation_tags_are_honoured():
    image = picture(0)
    image[:, 32:] = 250
    source = VideoFile(video("a.mp4", [image] * 2, rotation=90))
    assert source.size == (48, 64)
    assert np.abs(source.read(0).astype(int) - np.rot90(image)).mean() < 3


def test_a_file_that_is_no_video_is_refused():
    Path("a.mp4").write_text("hello")
    with pytest.raises(InputError, match=r"a\.mp4: not a readable video"):
        VideoFile(Path("a.mp4"))
