"""Keeping some frames of live streams, for the jobs that look at a frame more than once."""

import logging
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.footage import Footage, Shot
from mvdet.footage.change import differ, thumbnail
from mvdet.footage.folder import ImageFolder
from mvdet.footage.recording import Recording
from mvdet.formats.images import write_image
from mvdet.formats.names import file_names

log = logging.getLogger(__name__)


def keep_frames(
    live: Footage, names: Sequence[str], folder: Path, count: int, spacing: float, wait: float
) -> Recording:
    """Up to `count` in which something moves, `spacing` seconds apart, within `wait` seconds."""
    rate = live.fps or 1
    log.info("keeping %d frames in which something moves, for %g s at most", count, wait)
    numbers = live.select(0, round(wait * rate) + 1, max(1, round(spacing * rate)))
    moving = islice(_moving(live.shots(numbers)), count)
    subfolders = file_names(list(names))
    for shot in tqdm(moving, "Keeping frames", count, unit="frame", disable=None):
        for name, image in zip(subfolders, shot.images, strict=True):
            if image is not None:
                write_image(folder / name / f"{shot.number:08d}.jpg", image)
    return kept_frames(names, folder, rate)


def kept_frames(names: Sequence[str], folder: Path, fps: float | None) -> Recording:
    sources = {}
    for name, own in zip(names, file_names(list(names)), strict=True):
        if not (folder / own).is_dir():
            raise InputError(f"camera '{name}' sent no picture while its frames were being kept")
        sources[name] = ImageFolder(folder / own)
    return Recording(dict(sources), fps=fps)


def _moving(shots: Iterator[Shot]) -> Iterator[Shot]:
    last: dict[int, Array] = {}
    for shot in shots:
        now = {v: thumbnail(image) for v, image in enumerate(shot.images) if image is not None}
        if any(view not in last or differ(last[view], now[view]) for view in now):
            last |= now
            yield shot
