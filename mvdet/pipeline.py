"""From pictures to people: find, refine, track. Each step takes and yields a stream of frames."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeAlias

from mvdet.detections import Array, Boxes, Detections
from mvdet.footage import Shot
from mvdet.formats.results import Moment, as_stored
from mvdet.scene import Site
from mvdet.semantic.boxes import BoxSource
from mvdet.semantic.fusion import FusionOptions, fuse
from mvdet.semantic.refine import Refiner
from mvdet.semantic.sightings import Sightings
from mvdet.tracking.events import Counts, Event, EventCounter
from mvdet.tracking.tracker import Tracker

if TYPE_CHECKING:
    from mvdet.detector import Detector


@dataclass(frozen=True)
class Frame:
    shot: Shot
    people: Detections
    candidates: Detections
    """Everyone found, below the threshold too, before any refinement."""
    occupancy: Array | None = None
    stages: dict[str, list[Boxes]] = field(default_factory=dict)
    """Each camera's boxes after each step so far."""
    counts: Counts = field(default_factory=dict)
    events: Sequence[Event] = ()

    @property
    def moment(self) -> Moment:
        """As the result files hold it."""
        shot = self.shot
        up = tuple(image is not None for image in shot.images)
        return as_stored(Moment(shot.number, shot.time, shot.date, up, self.people))

    def after(self, stage: str, people: Detections) -> "Frame":
        views = [people.in_view(view) for view in range(len(self.shot.images))]
        return replace(self, people=people, stages=self.stages | {stage: views})


Finder: TypeAlias = Callable[[Iterable[Shot]], Iterator[Frame]]


def by_model(detector: "Detector", threshold: float, refiner: Refiner | None, live: bool) -> Finder:
    """`detector` may have a lower threshold of its own, to give more candidates."""

    def find(shots: Iterable[Shot]) -> Iterator[Frame]:
        for shot, (found, occupancy) in detector.stream(shots, live):
            frame = Frame(shot, found, found, occupancy).after(
                "model", found[found.score >= threshold]
            )
            if refiner and refiner.area:
                frame = frame.after("filter", frame.people[refiner.allows(frame.people.xy)])
            yield frame

    return find


def by_fusion(
    site: Site, source: BoxSource, options: FusionOptions, refiner: Refiner | None
) -> Finder:
    def find(shots: Iterable[Shot]) -> Iterator[Frame]:
        for shot in shots:
            found = source(shot)
            seen, stages = (
                Sightings.of(site.rig, found),
                {"detector": [b or Boxes() for b in found]},
            )
            if refiner and refiner.area:
                seen = seen[refiner.allows(seen.feet if options.rule == "paper" else seen.alone())]
                stages["filter"] = [seen.boxes[seen.view == view] for view in range(len(found))]
            people = fuse(site.rig, seen, found, options)
            people = people[site.contains(people.xy)]
            frame = Frame(shot, people, people, stages=stages)
            yield frame.after("fusion", people[people.score >= options.threshold])

    return find


def finish(
    frames: Iterable[Frame], refiner: Refiner | None, tracker: Tracker | None, counter: EventCounter
) -> Iterator[Frame]:
    for frame in frames:
        shot = frame.shot
        if refiner and refiner.fit:
            frame = frame.after("backprojection", refiner.backproject(shot, frame.people))
        _, time, _, up, people = frame.moment
        if tracker and time is not None:
            people = tracker.update(time, people, shot.images)
        counts, events = counter.update(shot.number, time, people, up)
        yield replace(
            frame, people=replace(frame.people, ids=people.ids), counts=counts, events=events
        )
