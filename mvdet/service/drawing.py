"""The keys of a scene that the page may change. None of them names a file or an address."""

from typing import Any, Self

import numpy as np
from pydantic import Field, PositiveFloat

from mvdet.formats.tables import read_table
from mvdet.runtime.settings import Settings
from mvdet.scene.file import SceneReader
from mvdet.scene.schema import AlertEntry, Area, CameraEntry, Line, Name, Placement, Polygon

_NAMED = ("zones", "lines", "alerts")


class CameraDrawing(Settings):
    ignore: list[Polygon] = Field(default_factory=list)
    points: list[tuple[float, float, float, float]] = Field(default_factory=list)
    height: PositiveFloat | None = None

    @classmethod
    def of(cls, entry: CameraEntry, reader: SceneReader) -> Self:
        points: Any = entry.points or []
        if isinstance(points, str):
            table = read_table(reader.beside(points), ("u", "v", "x", "y"))
            points = np.column_stack([table[column] for column in "uvxy"]).tolist()
        return cls.parse({"ignore": entry.ignore, "points": points, "height": entry.height})


class Drawing(Settings):
    area: Area | None = None
    plan: Placement | None = None
    zones: dict[Name, Polygon] = Field(default_factory=dict)
    lines: dict[Name, Line] = Field(default_factory=dict)
    alerts: dict[Name, AlertEntry] = Field(default_factory=dict)
    cameras: dict[str, CameraDrawing] = Field(default_factory=dict)

    @classmethod
    def of(cls, reader: SceneReader) -> Self:
        content = reader.content
        keys = content.model_dump(include={"area", "plan", *_NAMED}, exclude={"plan": {"image"}})
        cameras = {entry.name: CameraDrawing.of(entry, reader) for entry in content.cameras}
        return cls.parse(keys | {"cameras": cameras})

    def _as_written(self) -> dict[str, Any]:
        keys = self.model_dump(mode="json", exclude_defaults=True)
        lines = keys.get("lines", {})
        return keys | {"lines": {n: e["ends"] if len(e) == 1 else e for n, e in lines.items()}}

    def apply(self, content: dict[str, Any], before: "Drawing") -> None:
        """Change a file's `content` just where this differs from what it held `before`."""
        old = before._as_written()
        new = self._as_written()
        _change(content, old, new, ["area"])
        if self.plan is None:
            put(content, "plan", None)
        elif self.plan != before.plan:
            _change(part(content, "plan"), old.get("plan", {}), new["plan"], Placement.model_fields)
        for kind in _NAMED:
            was, now = old.get(kind, {}), new.get(kind, {})
            if was != now:
                shapes = part(content, kind)
                kept = {n: shapes[n] if was.get(n) == shape else shape for n, shape in now.items()}
                put(content, kind, kept or None)
        for name, entry in zip(before.cameras, part(content, "cameras"), strict=True):
            if name in self.cameras:
                was, now = old["cameras"][name], new["cameras"][name]
                _change(entry, was, now, CameraDrawing.model_fields)


def _change(content: dict[str, Any], old: dict[str, Any], new: dict[str, Any], keys: Any) -> None:
    for key in keys:
        if old.get(key) != new.get(key):
            put(content, key, new.get(key))


def _as_typed(content: dict[str, Any], key: str) -> str:
    return next((typed for typed in content if typed.strip().lower() == key), key)


def put(content: dict[str, Any], key: str, value: Any) -> None:
    """Under the key in whatever letter case it was typed. None takes it away."""
    if value is None:
        content.pop(_as_typed(content, key), None)
    else:
        content[_as_typed(content, key)] = value


def part(content: dict[str, Any], key: str) -> Any:
    """What the key holds; a new mapping if nothing."""
    typed = _as_typed(content, key)
    content[typed] = content.get(typed) or {}
    return content[typed]
