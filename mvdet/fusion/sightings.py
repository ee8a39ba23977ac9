"""The boxes of one frame as evidence: where any group of them says that a person stands."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mvdet.detections import Array, Boxes
from mvdet.fusion.equations import box_equations
from mvdet.geometry.person import HEIGHT_SPREAD, PRIOR_HEIGHT
from mvdet.geometry.rig import Rig

_PRIOR_ROW = np.array([0, 0, 1, -PRIOR_HEIGHT]) / HEIGHT_SPREAD
_PRIOR = np.outer(_PRIOR_ROW, _PRIOR_ROW) + 1e-12 * np.eye(4)
"""That a person is of the usual height, as a quadratic form in (state, 1). It is never singular."""


def quadratic_forms(rows: Array, values: Array) -> Array:
    """(N, 4, 4): each box's chi-square as a form in (state, 1). Those of one person add up."""
    augmented = np.dstack([rows, -values])
    return augmented.mT @ augmented


def best_states(forms: Array) -> tuple[Array, Array]:
    """The state that fits each of (N, 4, 4) forms, and its chi-square."""
    total = _PRIOR + forms
    state = -np.linalg.solve(total[:, :3, :3], total[:, :3, 3:])[..., 0]
    return state, total[:, 3, 3] + (total[:, 3, :3] * state).sum(axis=1)


@dataclass(frozen=True)
class Sightings:
    """All boxes of one frame. States are (x, y, height), with x and y counted from `origin`."""

    view: Array
    boxes: Boxes
    rows: Array
    """(N, 4, 3), scaled so that `rows @ state - values` has unit variance."""
    values: Array
    """(N, 4)"""
    feet: Array
    """(N, 2): the floor under the middle of each box's lower edge, in world coordinates."""
    origin: Array

    @classmethod
    def of(cls, rig: Rig, found: Sequence[Boxes | None]) -> Self:
        origin = rig[0].centre[:2]
        parts = []
        for view, (camera, boxes) in enumerate(zip(rig, found, strict=True)):
            boxes = boxes or Boxes()
            rows, values, feet, valid, *_ = box_equations(camera, boxes.xyxy, origin)
            columns = (np.full(len(boxes), view), boxes.xyxy, boxes.score, rows, values, feet)
            parts.append([column[valid] for column in columns])
        views, xyxy, score, rows, values, feet = map(np.concatenate, zip(*parts, strict=True))
        return cls(views, Boxes(xyxy, score), rows, values, feet, origin)

    def __len__(self) -> int:
        return len(self.view)

    def __getitem__(self, index: Array) -> Self:
        parts = self.view, self.boxes, self.rows, self.values, self.feet
        return type(self)(*(part[index] for part in parts), self.origin)  # type: ignore[arg-type, call-arg]

    @cached_property
    def _forms(self) -> Array:
        """(N + 1, 4, 4). The last is 0."""
        return np.concatenate([quadratic_forms(self.rows, self.values), np.zeros((1, 4, 4))])

    def solve(self, groups: Array) -> tuple[Array, Array]:
        """The state that fits each row of box indices (-1 for none), and its chi-square."""
        return best_states(self._forms[groups].sum(axis=1))

    def misfit(self, states: Array, boxes: Array) -> Array:
        """(states, boxes) chi-squares."""
        extended = np.column_stack([states, np.ones(len(states))])
        products = (extended[:, None] * extended[..., None]).reshape(-1, 16)
        return products @ self._forms[boxes].reshape(-1, 16).T

    def alone(self) -> Array:
        """(N, 2) world positions, each from its own box only."""
        return self.solve(np.arange(len(self))[:, None])[0][:, :2] + self.origin
