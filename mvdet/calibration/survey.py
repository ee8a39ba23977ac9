"""What the people in a scene's footage say of its cameras. `calibrate` and `check` share it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mvdet.calibration.people.matching import Agreement
from mvdet.calibration.people.records import Known, Sample
from mvdet.calibration.people.sampling import Sampler
from mvdet.calibration.people.solver import MOST_MOMENTS, Placed, solve
from mvdet.calibration.people.world import agreement_as_given
from mvdet.geometry.similarity import Similarity


@dataclass(frozen=True)
class Survey:
    known: Sequence[Known]
    placed: dict[int, Placed]
    """By view, in the user's world if they gave one."""
    sample: Sample
    person_height: float
    scale_doubt: float
    middle: float
    half_span: float
    """Of the footage that was looked at, in seconds; or in frames, unless it `has_rate`."""
    has_rate: bool

    @cached_property
    def as_given(self) -> dict[int, Agreement]:
        """Of each camera's own calibration, once the clocks are right. All must have one."""
        inwards = _local_world(self.known)
        return agreement_as_given([_moved(one, inwards) for one in self.known], self.sample)

    @property
    def is_mended(self) -> bool:
        """Whether it keeps the world of some calibration."""
        return any(one.given for one in self.known)

    @property
    def has_length(self) -> bool:
        return any(one.height or len(one.points) for one in self.known)

    def name(self, view: int) -> str:
        return self.known[view].blank.name

    def boxes(self, view: int) -> int:
        return len(self.sample.seen[view])


def survey(
    known: Sequence[Known],
    sampler: Sampler,
    most_moments: int = MOST_MOMENTS,
    holds_world: bool = False,
) -> Survey:
    inwards = _local_world(known)
    solution = solve([_moved(one, inwards) for one in known], sampler, most_moments, holds_world)
    outwards = inwards.inverse
    placed = {}
    for view, found in solution.placed.items():
        given = known[view].given
        camera = given if given and found.is_kept else outwards.camera(found.camera)
        placed[view] = found._replace(camera=camera, people=outwards(found.people))
    span = sampler.middle, float(sampler.frames[-1])
    return Survey(
        known,
        placed,
        solution.evidence.all,
        solution.person_height,
        solution.scale_doubt,
        *span,
        sampler.has_rate,
    )


def _local_world(known: Sequence[Known]) -> Similarity:
    """A right-handed one with its origin near by. The user's may be neither, such as UTM."""
    given = [one.given for one in known if one.given]
    places = [camera.centre[:2] for camera in given] + [
        xy for one in known for xy in one.points[:, 2:]
    ]
    mirror = Similarity(mirrors=bool(given and np.linalg.det(given[0].R) < 0))
    return replace(mirror, shift=-complex(*mirror(places[0]))) if places else mirror


def _moved(known: Known, motion: Similarity) -> Known:
    points = np.column_stack([known.points[:, :2], motion(known.points[:, 2:])])
    return replace(known, given=known.given and motion.camera(known.given), points=points)
