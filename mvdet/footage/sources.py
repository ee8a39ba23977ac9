"""From what a user names as a camera's frames to its recording."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from mvdet.errors import InputError, MissingFootage
from mvdet.footage import Source, frame_rate
from mvdet.footage.folder import ImageFolder
from mvdet.formats import images
from mvdet.formats.names import natural_order, of_kind, time_in_name
from mvdet.formats.seq import SeqFile

_VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".asf", ".wmv", ".flv", ".3gp", ".ogv"}
    | {".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".dav"}
    | {".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"}
)
_THUMBNAILS_PER_VIDEO = 3
"""Up to this many images beside each video are its previews, whatever their size."""
_SAME_RATE = 0.1
"""The relative difference that rough time stamps in names explain."""


def _listing(path: Path) -> tuple[Path, list[str]]:
    """A folder, and the names in or below it that `path`, a folder or a glob, stands for."""
    if path.is_dir():
        names = os.listdir(path)
        if of_kind(names, images.SUFFIXES | _VIDEO_SUFFIXES):
            return path, names
        below = glob.glob("**/*", root_dir=path, recursive=True)
        return path, of_kind(below, _VIDEO_SUFFIXES)
    folder = next(parent for parent in path.parents if parent.is_dir())
    pattern = str(path.relative_to(folder))
    names = glob.glob(pattern, root_dir=folder, recursive=True)
    if not names:
        cause = "no file matches" if glob.has_magic(pattern) else "no such file or folder"
        raise MissingFootage(f"{path}: {cause}")
    return folder, names


def open_source(frames: Path | Sequence[Path], fps: float | None = None) -> Source:
    """A video; or a folder, a glob or a list of images, or of a recorder's videos.

    `fps` takes the place of the rate that videos state.
    """
    paths = [frames] if isinstance(frames, Path) else list(frames)
    if len(paths) == 1 and paths[0].is_file() and not of_kind([paths[0].name], images.SUFFIXES):
        return _one_video(paths[0], fps)
    videos = []
    pictures = []
    for path in paths:
        folder, names = (path.parent, [path.name]) if path.is_file() else _listing(path)
        names.sort(key=natural_order)
        is_listed = path.is_file() and not of_kind(names, images.SUFFIXES)
        videos += [folder / n for n in (names if is_listed else of_kind(names, _VIDEO_SUFFIXES))]
        if stills := of_kind(names, images.SUFFIXES):
            pictures.append((folder, stills))
    count = sum(len(stills) for _, stills in pictures)
    if videos and count <= _THUMBNAILS_PER_VIDEO * len(videos):
        from mvdet.footage.segments import Segments

        return Segments(videos, fps)
    source = _images(pictures or [(paths[0], [])], fps)
    if videos and source.size < _one_video(videos[0], None).size:
        raise InputError(
            f"{source.path} holds both videos and smaller images. Name those that are meant, "
            f"as in {source.path.name}/*{videos[0].suffix}"
        )
    return source


def _one_video(path: Path, fps: float | None) -> Source:
    if path.suffix.lower() == ".seq":
        return SeqFile(path)
    from mvdet.footage.segments import set_rate
    from mvdet.formats.video import VideoFile

    return set_rate(VideoFile(path), fps)


def _images(listings: Sequence[tuple[Path, list[str]]], fps: float | None) -> ImageFolder:
    root, names = listings[0]
    if len(listings) > 1:
        root = Path(os.path.commonpath([folder.absolute() for folder, _ in listings]))
        names = [os.path.relpath(f / name, root) for f, stills in listings for name in stills]
    source = ImageFolder(root, names)
    rate = frame_rate(source.times)
    if fps and rate and abs(fps / rate - 1) > _SAME_RATE:
        raise InputError(f"its images are named by their time, {rate:.3g} a second; remove `fps`")
    return source


def date_lone_videos(sources: Sequence[Source]) -> None:
    """Lone videos begin together, whatever their names; but beside dated footage, names count."""
    lone = {
        source: named.time
        for source in sources
        if source.start is None and source.times is not None and len(source.files) == 1
        if (named := time_in_name(source.files[0].name))
    }
    all_agree = len(lone) == len(sources) and len(set(lone.values())) == 1
    if all_agree or any(source.start for source in sources):
        for source, time in lone.items():
            source.start = time
