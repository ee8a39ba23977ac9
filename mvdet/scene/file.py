"""From a scene file to the footage, the site and the labels that it names."""

import copy
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from mvdet.detections import Array, BoxLabels, Labels
from mvdet.errors import InputError, MissingFootage, RigError, StreamDown, about
from mvdet.footage import Footage, Source
from mvdet.footage.absent import NoFootage
from mvdet.footage.folder import ImageFolder
from mvdet.footage.recording import Recording, mot_first_frame, recorded
from mvdet.footage.sources import date_lone_videos, open_source
from mvdet.formats.addresses import is_stream, looks_like_address, origin
from mvdet.formats.boxes import read_boxes
from mvdet.formats.calibration import Calibration, read_calibration
from mvdet.formats.calibration.keys import from_keys
from mvdet.formats.calibration.record import lens
from mvdet.formats.files import reading
from mvdet.formats.images import decode_drawing
from mvdet.formats.positions import read_positions
from mvdet.geometry.camera import Size
from mvdet.geometry.rig import Rig
from mvdet.scene.plan import PlanImage
from mvdet.scene.readings import Written, build_site
from mvdet.scene.schema import CameraEntry, SceneFile
from mvdet.scene.shapes import check_shapes
from mvdet.scene.site import Site, UncalibratedSite

READER = "mvdet.datasets.scene_file.read"
"""The function that the `data` settings of a scene file name."""
_SAME_RATE = 0.01
"""So that 30 stands for 29.97."""


def _is_stream(entry: CameraEntry) -> bool:
    return len(entry.frames) == 1 and is_stream(entry.frames[0])


class SceneReader:
    def __init__(
        self,
        source: str | os.PathLike[str] | Mapping[str, Any],
        labels: str | os.PathLike[str] | None = None,
        guess_sizes: bool = False,
    ) -> None:
        """With `guess_sizes`, a camera with no pictures needs no size. That serves only plots."""
        self._labels = Path(labels).expanduser() if labels else None
        self._guess_sizes = guess_sizes
        self.source: dict[str, Any] = {}
        if isinstance(source, Mapping):
            self.name = "the scene"
            self._file = None
            with about(self.name):
                self.content = SceneFile.of(source)
        else:
            self._file = _path(Path(), os.fspath(source))
            self.name = str(self._file)
            self.content = SceneFile.read(self._file)
            self.source = {"_target_": READER, "path": os.fspath(source)}
            self.source["labels"] = os.fspath(labels) if labels else None

    def with_content(self, content: Any) -> Self:
        """As it would be if its file held these keys."""
        changed = copy.copy(self)
        with about(self.name):
            changed.content = SceneFile.of(content)
        return changed

    @property
    def zones(self) -> dict[str, Array]:
        return {name: np.array(shape) for name, shape in self.content.zones.items()}

    @property
    def lines(self) -> dict[str, Array]:
        return {name: np.array(line.ends) for name, line in self.content.lines.items()}

    def beside(self, text: str) -> Path:
        return _path(self._file.parent if self._file else Path(), text)

    def open(self) -> tuple[Footage, Site]:
        cameras = self.content.cameras
        with about(self.name):
            Rig.check_names([entry.name for entry in cameras])
            try:
                footage, sizes = self._streams() if any(map(_is_stream, cameras)) else self._files()
            except MissingFootage as fault:
                cause = f"{self.name}: {fault}"
                footage = NoFootage(cause, self.content.fps, self.content.start_time)
                return footage, self._checked(self._site(self._known_sizes(), fault))
        try:
            return footage, self.site_for(sizes)
        except InputError as error:
            footage.close()
            if None in sizes and not isinstance(error, RigError):  # Its picture may settle it.
                raise StreamDown(error) from None
            raise

    def site_for(self, sizes: Sequence[Size | None]) -> Site:
        """For footage that is open already."""
        with about(self.name):
            return self._checked(self._site(sizes))

    def _checked(self, site: Site) -> Site:
        if not isinstance(site, UncalibratedSite):
            check_shapes(site, self.zones, self.lines)
        return site

    def site(self) -> Site:
        """No stream is opened, and files only to learn their size."""
        with about(self.name):
            return self._site(self._known_sizes())

    def _source(self, entry: CameraEntry) -> Source:
        with about(f"camera '{entry.name}'"):
            if not entry.frames or _is_stream(entry):
                raise MissingFootage("it has no `frames`")
            return open_source([self.beside(text) for text in entry.frames], entry.fps)

    def _known_sizes(self) -> list[Size | None]:
        sizes: list[Size | None] = []
        for entry in self.content.cameras:
            try:
                sizes.append(self._source(entry).size)
            except MissingFootage:
                sizes.append(None)
        return sizes

    def _streams(self) -> tuple[Footage, list[Size | None]]:
        from mvdet.footage.live import LiveFootage

        cameras = self.content.cameras
        for entry in cameras:
            if not _is_stream(entry):
                raise InputError(
                    f"camera '{entry.name}' is recorded and others are live, so they share no clock"
                )
        live = LiveFootage(
            {entry.name: entry.frames[0] for entry in cameras},
            [entry.offset for entry in cameras],
            [entry.fps for entry in cameras],
        )
        return live, live.sizes

    def _files(self) -> tuple[Footage, list[Size | None]]:
        cameras = self.content.cameras
        sources = {entry.name: self._source(entry) for entry in cameras}
        date_lone_videos(list(sources.values()))
        recording = Recording(
            sources,
            [entry.offset for entry in cameras],
            self.content.fps,
            [entry.fps for entry in cameras],
            self.content.start_time,
        )
        self._refuse_idle_fps(recording)
        return recording, [source.size for source in sources.values()]

    def _refuse_idle_fps(self, recording: Recording) -> None:
        """Beside videos alone, the scene's `fps` does nothing, and was surely meant to."""
        fps = self.content.fps
        unrated = [view for view, entry in enumerate(self.content.cameras) if entry.fps is None]
        sources = [recording.sources[view] for view in unrated]
        is_used = any(isinstance(s, ImageFolder) or s.times is None for s in sources)
        if not fps or not unrated or is_used:
            return
        if not any(math.isclose(rate, fps, rel_tol=_SAME_RATE) for rate in recording.rates):
            view = unrated[0]
            raise InputError(
                f"`fps: {fps:g}` is for images, and the video of camera "
                f"'{recording.names[view]}' states {recording.rates[view]:.4g} frames a second. If "
                "that is wrong, give each camera its own `fps`; if it is right, remove the scene's"
            )

    def _site(self, sizes: Sequence[Size | None], missing: MissingFootage | None = None) -> Site:
        written = []
        for entry, size in zip(self.content.cameras, sizes, strict=True):
            with about(f"camera '{entry.name}'"):
                calibration = self._calibration(entry)
            if not (size or calibration.size) and calibration.K is not None:
                if self._guess_sizes:
                    calibration |= Calibration(size=calibration.guessed_size())
                elif missing and entry.frames:
                    raise missing
            if missing and not size and calibration.K is None:
                raise missing
            written.append(Written.of(self.content, entry, calibration, size))
        if all(one.has_pose for one in written):
            return build_site(self.content, written)
        return self._uncalibrated(written)

    def _uncalibrated(self, written: list[Written]) -> UncalibratedSite:
        posed = [one for one in written if one.has_pose]
        rig = {c.name: c for c in build_site(self.content, posed).rig} if posed else {}
        cameras = []
        for one in written:
            with about(f"camera '{one.entry.name}'"):
                cameras.append(rig.get(one.entry.name) or one.unposed())
        first = next(one for one in written if not one.has_pose)
        lack = "no calibration" if first.calibration.K is None else "no pose in its calibration"
        cause = (
            f"{self.name}: camera '{first.entry.name}' has {lack}. Add one, or run "
            "`mvdet calibrate` on this scene to find it from the people in the footage"
        )
        return UncalibratedSite(cause, cameras, list(rig))

    def _calibration(self, entry: CameraEntry) -> Calibration:
        given = entry.calibration
        calibration = Calibration()
        for text in given.file:
            calibration |= read_calibration(self.beside(text), given.camera or entry.name)
        inline = from_keys(given.model_dump(exclude={"file", "camera"}))
        if given.model and given.dist is None and calibration.lens is not None:
            inline = replace(inline, lens=lens(astuple(calibration.lens), given.model.lower()))
        needs = "" if inline.t is not None else calibration.needs or ""
        if "floor" in needs and self.content.floor is None and self.content.floor_axes is None:
            raise InputError(
                "this format has no floor. Add `floor: {origin: [x, y, z], x: [...], y: [...]}` "
                "with three points of the floor, in the calibration's coordinates; or "
                "`floor_axes: [x, y]` if the floor is at Z = 0"
            )
        if "scale" in needs and self.content.scale is None:
            raise InputError("this format has no scale. Add `scale:`, the metres per unit")
        return calibration | inline

    def plan(self) -> PlanImage | None:
        entry = self.content.plan
        if entry is None:
            return None
        with about(f"{self.name}: plan"), reading(path := self.beside(entry.image), "a picture"):
            return PlanImage.of(decode_drawing(path.read_bytes()), entry)

    def labels_reader(self) -> Callable[[], Labels] | None:
        own = self.content.labels
        path = self._labels or (self.beside(own) if own else None)
        return partial(read_positions, path) if path else None

    def boxes(self, footage: Footage) -> dict[str, BoxLabels]:
        """By the scene's frame numbers. Each file goes by its own camera's."""
        found = {}
        for view, entry in enumerate(self.content.cameras):
            if entry.boxes:
                recording = recorded(footage, "a camera's `boxes`")
                first = mot_first_frame(footage, view)
                boxes = read_boxes(self.beside(entry.boxes), True, first, entry.person_class)
                own = recording.own_numbers(view, recording.numbers).tolist()
                pairs = zip(recording.numbers.tolist(), own, strict=True)
                found[entry.name] = {number: boxes[k] for number, k in pairs if k in boxes}
        return found

    def files(self) -> list[Path]:
        cameras = self.content.cameras
        named = [text for entry in cameras for text in (*entry.calibration.file, entry.boxes)]
        named += [entry.points for entry in cameras if isinstance(entry.points, str)]
        named += [self.content.plan.image] if self.content.plan else []
        with about(self.name):
            paths = [self.beside(text) for text in (*named, self.content.labels) if text]
        return [path for path in (self._file, self._labels, *paths) if path]


def _path(folder: Path, text: str) -> Path:
    # A file written on Windows may use backslashes.
    path = folder / Path(text.replace("\\", "/")).expanduser()
    if looks_like_address(text) and not os.path.exists(path):
        raise InputError(
            f"{origin(text)} is not a file. Only `frames` may be a stream, as in rtsp://host/path"
        )
    return path
