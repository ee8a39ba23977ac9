"""Giving each labelled person their box in each view, and the height that those boxes show."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from mvdet.detections import Array, BoxLabels, Detections, Labels
from mvdet.fusion.equations import box_equations
from mvdet.fusion.sightings import best_states, quadratic_forms
from mvdet.geometry.polygons import box_iou
from mvdet.geometry.rig import Rig

_LEAST_IOU = 0.2
"""With the person's cylinder. A box that is two thirds of a body's width off has about this."""


def with_boxes(labels: Labels, boxes: Mapping[str, BoxLabels], rig: Rig) -> Labels:
    """`boxes` go by camera. Whatever they do not give is NaN."""
    return {frame: _boxed(frame, people, boxes, rig) for frame, people in labels.items()}


def has_boxes(labels: Labels) -> bool:
    return any(p.boxes is not None and np.isfinite(p.boxes).any() for p in labels.values())


def _boxed(frame: int, people: Detections, boxes: Mapping[str, BoxLabels], rig: Rig) -> Detections:
    linked = np.full((len(people), len(rig), 4), np.nan)
    drawn = {rig.view(name): own[frame].xyxy for name, own in boxes.items() if frame in own}
    if drawn and len(people):
        cylinders = rig.boxes(people.xy)
        for view, xyxy in drawn.items():
            iou = np.nan_to_num(box_iou(cylinders[:, view], xyxy))
            rows, columns = linear_sum_assignment(iou, maximize=True)
            is_own = iou[rows, columns] >= _LEAST_IOU
            linked[rows[is_own], view] = xyxy[columns[is_own]]
    return replace(people, boxes=linked, heights=_heights(linked, rig))


def _heights(boxes: Array, rig: Rig) -> Array:
    has_box = np.isfinite(boxes[..., 0])
    forms = np.zeros((len(boxes), 4, 4))
    for view in np.flatnonzero(has_box.any(axis=0)):
        people = np.flatnonzero(has_box[:, view])
        found = box_equations(rig[view], boxes[people, view], rig[0].centre[:2])
        forms[people[found.valid]] += quadratic_forms(found.rows, found.values)[found.valid]
    return np.where(has_box.any(axis=1), best_states(forms)[0][:, 2], np.nan)
