"""What is found: people on the floor or in one image, their events, and a frame's whole result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Rows:
    """Parallel arrays with a row per person. Indexing filters all of them together.

    A keyword-only field belongs to the whole set, and is not filtered.
    """

    def columns(self) -> dict[str, Array]:
        names = [column.name for column in fields(self) if not column.kw_only]
        columns = {name: getattr(self, name) for name in names}
        return {name: values for name, values in columns.items() if values is not None}

    def __post_init__(self) -> None:
        lengths = {name: len(values) for name, values in self.columns().items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"expected one row per person in every field, got {lengths}")

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, index: Any) -> Self:
        return replace(self, **{name: values[index] for name, values in self.columns().items()})

    def __add__(self, others: Self) -> Self:
        """These rows and then those, in the columns that both have."""
        theirs = others.columns()
        joined = {
            name: np.concatenate([values, theirs[name]]) if name in theirs else None
            for name, values in self.columns().items()
        }
        return replace(self, **joined)


@dataclass(frozen=True)
class Detections(Rows):
    """People on the floor. Labels are detections with a score of 1."""

    xy: Array = field(default_factory=lambda: np.empty((0, 2)))
    """(N, 2), metres."""
    score: Array = field(default_factory=lambda: np.empty(0))
    ids: Array | None = None
    heights: Array | None = None
    """(N,), metres, where they were measured."""
    boxes: Array | None = None
    """(N, V, 4) as left, top, right, bottom in each camera's pixels; NaN where unseen."""
    detected: Array | None = field(default=None, repr=False)
    """(N, V): which boxes a 2D detector or the box head drew. The others are projected."""
    ignore: Array = field(default_factory=lambda: np.empty((0, 2)), kw_only=True, repr=False)
    """(M, 2) places in a labelled frame where it is not known whether someone stands."""

    @classmethod
    def certain(cls, xy: Any, ids: Any = None) -> Self:
        points = np.asarray(xy, float).reshape(-1, 2)
        return cls(points, np.ones(len(points)), None if ids is None else np.asarray(ids, int))

    def in_view(self, view: int) -> "Boxes":
        if self.boxes is None:
            raise ValueError("these detections have no boxes")
        boxes = Boxes(self.boxes[:, view], self.score, self.ids)
        return boxes[np.isfinite(boxes.xyxy).all(axis=1)]


@dataclass(frozen=True)
class Boxes(Rows):
    """People in one image."""

    xyxy: Array = field(default_factory=lambda: np.empty((0, 4)))
    """(N, 4) as left, top, right, bottom in pixels."""
    score: Array = field(default_factory=lambda: np.empty(0))
    ids: Array | None = None
    ignore: Array = field(default_factory=lambda: np.empty((0, 4)), kw_only=True)
    """(M, 4) regions of a labelled image in which nothing counts, such as crowds."""

    @classmethod
    def from_table(cls, table: Array) -> Self:
        return cls(table[:, :4], table[:, 4])

    def table(self) -> Array:
        """(N, 5): the corners and the score, for storing."""
        return np.column_stack([self.xyxy, self.score])

    @classmethod
    def certain(cls, xyxy: Any, ids: Any = None) -> Self:
        corners = np.asarray(xyxy, float).reshape(-1, 4)
        return cls(corners, np.ones(len(corners)), None if ids is None else np.asarray(ids, int))


Labels: TypeAlias = dict[int, Detections]
"""Frame number to people. A frame that is absent is unlabelled; an empty one shows nobody."""
BoxLabels: TypeAlias = dict[int, Boxes]


class Stay(NamedTuple):
    """One person's time in a zone, in seconds."""

    zone: str
    id: int
    enter: float
    exit: float

    @property
    def seconds(self) -> float:
        return self.exit - self.enter


class Crossing(NamedTuple):
    line: str
    id: int
    frame: int
    time: float
    direction: str
    """The scene's name for it. By default "left" or "right": the side reached, looking from the
    line's first point to its second."""


class Alert(NamedTuple):
    alert: str
    zone: str
    frame: int
    time: float
    state: str
    """"raised" or "cleared"."""
    people: int


Event: TypeAlias = Stay | Crossing | Alert
Counts: TypeAlias = dict[str, int | None]
"""People by zone; None where no working camera sees it."""


@dataclass(frozen=True)
class Frame:
    """The result for one moment. Its pictures are a `mvdet.footage.Shot`."""

    number: int
    time: float | None
    """Seconds, where the footage has a clock."""
    people: Detections
    cameras_up: tuple[bool, ...] = ()
    """Which cameras had a picture that was used."""
    date: datetime | None = None
    counts: Counts = field(default_factory=dict)
    events: Sequence[Event] = ()
    """The stays, crossings and alerts that became certain with this frame."""
    images: Sequence[Array | None] = field(default=(), repr=False)
    occupancy: Array | None = field(default=None, repr=False)
    """From a learned model: the probability of each cell."""
    candidates: Detections | None = field(default=None, repr=False)
    """For scoring: everyone found, below the threshold too, before any refinement."""
    stages: dict[str, list[Boxes]] = field(default_factory=dict, repr=False)
    """For scoring: each camera's boxes after each stage."""
    faults: Mapping[str, str] = field(default_factory=dict)
    """By name, the cameras that were left out as frozen, covered, moved or swapped."""
    steady_counts: Counts = field(default_factory=dict)
    """`counts` without their flicker, and about a second behind them."""
