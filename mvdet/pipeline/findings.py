"""What a shard finds in each frame, and the pass that makes one run of all shards' findings.

A shard does the costly work, which needs no earlier frame. All that has a memory is left to that
pass: the watch for faults, fusion, the refiner and the tracker. So it gives what one run would.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import tee
from typing import TypeAlias

import numpy as np

from mvdet.detections import Array, Boxes, Detections, Frame
from mvdet.footage import Shot, date_at
from mvdet.footage.backdrop import glances
from mvdet.footage.recording import recorded
from mvdet.formats.results import as_stored
from mvdet.pipeline.faults import Slots, without_faulty
from mvdet.pipeline.methods import ByFusion
from mvdet.pipeline.pipeline import Pipeline
from mvdet.tracking.appearance import Looks

Finding: TypeAlias = dict[str, Array]
"""Of one frame. A name is a word, or a group and a key with a dot between them."""


def _group(name: str, arrays: dict[str, Array] | dict[int, Array]) -> Finding:
    return {f"{name}.{key}": array for key, array in arrays.items()}


def _of_group(finding: Finding, name: str) -> dict[str, Array]:
    prefix = f"{name}."
    return {k.removeprefix(prefix): array for k, array in finding.items() if k.startswith(prefix)}


def _left_out(pipeline: Pipeline, shot: Shot) -> Array:
    return np.array([name in shot.faults for name in pipeline.scene.rig.names])


def find(pipeline: Pipeline, numbers: Array, with_occupancy: bool) -> Iterator[Finding]:
    shots = pipeline.footage.shots(numbers)
    if isinstance(pipeline.method, ByFusion):
        for shot in shots:
            found = enumerate(pipeline.method.boxes_of(shot))
            tables = {v: b.table() for v, b in found if b is not None}
            yield {"number": np.array(shot.number), **_group("boxes", tables)}
    else:
        yield from _by_model(pipeline, shots, with_occupancy)


def _by_model(pipeline: Pipeline, shots: Iterable[Shot], with_occupancy: bool) -> Iterator[Finding]:
    """Its own watch only guesses which cameras one run would leave out."""
    slots = Slots()
    thumbnails: deque[dict[int, Array]] = deque()

    def watched(shot: Shot) -> Shot:
        may_look = pipeline.watch and slots.begins_one(shot.time)
        thumbnails.append(glances(shot.images) if may_look else {})
        return pipeline.watch(shot) if pipeline.watch else shot

    for shot, frame in pipeline.find(map(watched, shots)):
        finding = {
            "number": np.array(shot.number),
            "up": np.array(frame.cameras_up),
            "left_out": _left_out(pipeline, shot),
            **_group("thumbnails", thumbnails.popleft()),
            **_group("people", frame.people.columns()),
        }
        if pipeline.tracker:
            looks = pipeline.tracker.looks(as_stored(frame).people, shot.images)
            finding |= _group("looks", looks._asdict())
        if with_occupancy:
            finding["occupancy"] = np.asarray(frame.occupancy)
        yield finding


def join(pipeline: Pipeline, findings: Iterable[Finding], with_pictures: bool) -> Iterator[Frame]:
    """The frames of `pipeline.run`. Pictures are decoded only where something needs them."""
    is_fusion = isinstance(pipeline.method, ByFusion)
    with_pictures = with_pictures or is_fusion or bool(pipeline.refiner and pipeline.refiner.fit)
    for finding, shot in _with_shots(pipeline, findings, with_pictures):
        if is_fusion:
            yield _fused(pipeline, finding, shot)
        else:
            yield _modelled(pipeline, finding, shot)


def _with_shots(
    pipeline: Pipeline, findings: Iterable[Finding], with_pictures: bool
) -> Iterator[tuple[Finding, Shot]]:
    footage = recorded(pipeline.footage, "shards=")
    if with_pictures:
        own, wanted = tee(findings)
        for shot in footage.shots(int(finding["number"]) for finding in wanted):
            yield next(finding for finding in own if finding["number"] == shot.number), shot
        return
    for finding in findings:
        time = footage.time(number := int(finding["number"]))
        yield finding, Shot(number, time, (), date=date_at(footage.start, time))


def _fused(pipeline: Pipeline, finding: Finding, shot: Shot) -> Frame:
    assert isinstance(pipeline.method, ByFusion)
    shot = pipeline.watch(shot) if pipeline.watch else shot
    boxes = {int(view): Boxes.from_table(t) for view, t in _of_group(finding, "boxes").items()}
    found = [None if image is None else boxes.get(view) for view, image in enumerate(shot.images)]
    return pipeline.finish(shot, pipeline.method.fuse(shot, found, pipeline.floor))


def _decoded(pipeline: Pipeline, shot: Shot) -> Shot:
    return shot if shot.images else next(pipeline.footage.shots([shot.number]), shot)


def _thumbnails(pipeline: Pipeline, finding: Finding, shot: Shot) -> dict[int, Array]:
    stored = {int(view): image for view, image in _of_group(finding, "thumbnails").items()}
    return dict(sorted(stored.items())) or glances(_decoded(pipeline, shot).images)


def _modelled(pipeline: Pipeline, finding: Finding, shot: Shot) -> Frame:
    names = pipeline.scene.rig.names
    if pipeline.watch:
        pipeline.watch.judge(shot, partial(_thumbnails, pipeline, finding, shot))
    faults = pipeline.watch.faults if pipeline.watch else {}
    if not np.array_equal(finding["left_out"], _left_out(pipeline, replace(shot, faults=faults))):
        ((shot, frame),) = pipeline.find([without_faulty(_decoded(pipeline, shot), names, faults)])
        return pipeline.finish(shot, frame)
    shot = without_faulty(shot, names, faults) if shot.images else shot
    frame = Frame(
        shot.number,
        shot.time,
        Detections(**_of_group(finding, "people")),
        tuple(finding["up"].tolist()),
        shot.date,
        images=shot.images,
        occupancy=finding.get("occupancy"),
        faults=faults,
    )
    looks = Looks(**_of_group(finding, "looks")) if pipeline.tracker and not shot.images else None
    return pipeline.finish(shot, frame, looks)
