"""The keys of a scene file. docs/cameras.md describes them."""

import os
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
from pydantic import (
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticUseDefault

from mvdet.errors import InputError, about
from mvdet.formats.cells import as_float
from mvdet.formats.yaml_text import read_yaml
from mvdet.geometry.conventions import Axes, Axis, Pose
from mvdet.geometry.grid import Grid
from mvdet.geometry.polygons import is_flat
from mvdet.runtime.settings import Settings

T = TypeVar("T")
AnyCase = Annotated[T, BeforeValidator(lambda value: str(value).lower())]
Units = AnyCase[Literal["m", "cm", "mm", "in", "ft"]]
Paths = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Point = tuple[float, float]
Point3 = tuple[float, float, float]
Polygon = Annotated[list[Point], Field(min_length=3, max_length=10_000)]
Name = Annotated[str, Field(min_length=1, max_length=100)]
Matrix = list[float | list[float]]


def _ratio(value: Any) -> Any:
    """A rate may be written as FFmpeg prints it, such as 30000/1001."""
    parts = [as_float(part) for part in str(value).split("/")]
    if len(parts) > 2 or not all(part > 0 for part in parts):
        raise ValueError("expected a positive number, such as 25 or 30000/1001")
    return parts[0] / parts[1] if len(parts) == 2 else parts[0]


def _date(value: Any) -> Any:
    try:
        return datetime.fromisoformat(str(value))
    except ValueError:
        raise ValueError("expected a date and time such as 2026-03-01T09:00:00+01:00") from None


Rate = Annotated[PositiveFloat, BeforeValidator(_ratio)]


class _Entry(Settings):
    """A key with nothing after it is as good as left out."""

    @field_validator("*", mode="before")
    @classmethod
    def _empty_is_default(cls, value: Any, info: ValidationInfo) -> Any:
        if value is None and not cls.model_fields[str(info.field_name)].is_required():
            raise PydanticUseDefault
        return value


class CalibrationEntry(_Entry):
    """A file, keys written inline, or both: the inline keys add to the file."""

    file: Paths = Field(default_factory=list)
    camera: str | None = None
    K: Matrix | None = None
    dist: Matrix | None = None
    model: str | None = None
    R: Matrix | None = None
    t: Matrix | None = None
    P: Matrix | None = None
    size: Point | None = None


class CameraEntry(_Entry):
    name: Name
    calibration: CalibrationEntry = Field(default_factory=CalibrationEntry)
    frames: Paths = Field(default_factory=list)
    fps: Rate | None = None
    offset: float = 0
    stretched: bool = False
    units: Units | None = None
    pose: AnyCase[Pose] | None = None
    axes: AnyCase[Axes] | None = None
    ignore: list[Polygon] = Field(default_factory=list)
    boxes: str | None = None
    person_class: int | None = None
    height: PositiveFloat | None = None
    points: str | list[tuple[float, float, float, float]] | None = None
    uncertainty: NonNegativeFloat | None = None

    @field_validator("calibration", mode="before")
    @classmethod
    def _files(cls, value: Any) -> Any:
        return {"file": value} if isinstance(value, str | list) else value


class Rectangle(Settings):
    x: Point
    y: Point


Area = Annotated[
    Annotated[Rectangle, Tag("rectangle")] | Annotated[Polygon, Tag("polygon")],
    Discriminator(lambda value: "polygon" if isinstance(value, list) else "rectangle"),
]


def grid_over(area: Rectangle | list[Point]) -> Grid:
    return Grid.around(np.array(area)) if isinstance(area, list) else Grid(area.x, area.y)


class Floor(Settings):
    """Three points of the floor, in the calibration's own coordinates."""

    origin: Point3
    x: Point3
    y: Point3


class LineEntry(_Entry):
    ends: tuple[Point, Point]
    left: Name = "left"
    right: Name = "right"
    """What a crossing to that side is called, looking from the first end to the second."""

    @model_validator(mode="after")
    def _two_names(self) -> Self:
        if self.left == self.right:
            raise ValueError("`left` and `right` need different names")
        return self


Line = Annotated[LineEntry, BeforeValidator(lambda v: {"ends": v} if isinstance(v, list) else v)]


class AlertEntry(_Entry):
    model_config = ConfigDict(serialize_by_alias=True)

    zone: str
    over: NonNegativeInt
    seconds: NonNegativeFloat = Field(default=0, alias="for")


class Placement(_Entry):
    metres_per_pixel: PositiveFloat
    origin: Point
    """The pixel of (0, 0)."""
    turn: float = 0
    """Degrees, from the floor's X axis towards its Y axis, of the picture's rows."""
    mirrored: bool = False
    """Whether the floor's Y runs down the picture."""


class PlanEntry(Placement):
    image: str


class SceneFile(_Entry):
    cameras: list[CameraEntry] = Field(min_length=1)
    units: Units = "m"
    pose: AnyCase[Pose] | None = None
    axes: AnyCase[Axes] | None = None
    floor_axes: tuple[AnyCase[Axis], AnyCase[Axis]] | None = None
    scale: PositiveFloat | None = None
    scale_from: AnyCase[Literal["people"]] | None = None
    floor: Floor | None = None
    area: Area | None = None
    plan: PlanEntry | None = None
    fps: Rate | None = None
    start_time: Annotated[datetime, BeforeValidator(_date)] | None = None
    labels: str | None = None
    test_from: NonNegativeInt | None = None
    zones: dict[str, Polygon] = Field(default_factory=dict)
    lines: dict[str, Line] = Field(default_factory=dict)
    alerts: dict[str, AlertEntry] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _alerts_have_zones(self) -> Self:
        for name, alert in self.alerts.items():
            if alert.zone not in self.zones:
                zones = ", ".join(self.zones) or "none"
                raise ValueError(
                    f"alert '{name}': '{alert.zone}' is not one of the zones ({zones})"
                )
        return self

    @model_validator(mode="after")
    def _one_floor(self) -> Self:
        if self.floor_axes and (self.floor or self.floor_axes[0][-1] == self.floor_axes[1][-1]):
            raise ValueError(
                "`floor_axes` names two different axes, and takes the place of `floor`"
            )
        return self

    @field_validator("area")
    @classmethod
    def _has_an_inside(cls, area: Any) -> Any:
        if isinstance(area, list) and is_flat(np.array(area)):
            raise ValueError("its corners lie on one line")
        return area

    @property
    def grid(self) -> Grid | None:
        """Over the area, if one is given."""
        return grid_over(self.area) if self.area else None

    @classmethod
    def read(cls, path: Path) -> Self:
        if path.is_dir():
            raise InputError(
                f"{path}: a folder, not a scene file. Name a data set too, as in data=terrace"
            )
        content = read_yaml(path)
        with about(path):
            return cls.of(content)

    @classmethod
    def of(cls, content: Any) -> Self:
        content = _plain(content)
        cameras = content.get("cameras") if isinstance(content, dict) else None
        # Checked one by one first, so that a fault names its camera.
        for index, entry in enumerate(cameras if isinstance(cameras, list) else []):
            name = entry.get("name") if isinstance(entry, dict) else None
            with about(f"camera '{name if isinstance(name, str) else index + 1}'"):
                CameraEntry.parse(entry)
        return cls.parse(content)


def _plain(value: Any) -> Any:
    """A dict that was built in Python may hold paths, tuples and arrays."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value
