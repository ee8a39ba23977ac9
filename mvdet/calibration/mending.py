"""What `adapt` does first: mend the rig from the people in the frames that it is to label."""

import logging

import numpy as np

from mvdet.calibration.calibrate import tell_changes
from mvdet.calibration.people.records import Clock, Known
from mvdet.calibration.refusals import refuse_if_unsound
from mvdet.calibration.survey import Survey, survey
from mvdet.calibration.watching import watching_frames
from mvdet.errors import Failure, InputError
from mvdet.footage.recording import Retiming
from mvdet.models.mending import Mending
from mvdet.pipeline.settings import FramesSettings
from mvdet.scene import Scene

log = logging.getLogger(__name__)

_HARMLESS_LAG = 0.25
"""Seconds, in which a walker moves by half a body's width."""


def mend(scene: Scene, numbers: list[int], settings: FramesSettings) -> Mending:
    """It is empty where the rig is sound, and where these frames cannot settle it."""
    if len(scene.rig) < 2:
        return Mending()
    known = [Known(camera, camera, has_lens=True) for camera in scene.rig]
    with watching_frames(scene, np.array(numbers), settings, len(numbers)) as watch:
        # The user does not see this mending, so their zones and labels must not move with it.
        found = survey(known, watch.sampler, holds_world=True)
    try:
        refuse_if_unsound(found, "the calibration is used as it is")
    except (Failure, InputError) as refusal:
        log.warning("%s", refusal)
        return Mending()
    changes = _against_the_first(found)
    tell_changes(found, with_clocks=bool(changes))
    cameras = [placed.camera for placed in found.placed.values() if not placed.is_kept]
    if changes:
        log.warning(
            "the clocks are mended for this footage alone. If other footage has the same lag, let "
            "`mvdet calibrate` write it into the scene"
        )
    return Mending.between(scene, cameras, changes)


def _against_the_first(found: Survey) -> dict[int, Retiming]:
    """The first camera keeps its clock, so that the frames keep their numbers and times."""
    clocks = {view: placed.clock for view, placed in found.placed.items()}
    first = clocks.get(0, Clock())
    ends = np.array([-found.half_span, found.half_span])
    changes = {}
    for view, clock in clocks.items():
        if np.abs(first.own(clock(ends)) - ends).max() > _HARMLESS_LAG:
            zero, one = first.own(clock(np.array([0, 1]) - found.middle)) + found.middle
            changes[view] = Retiming(float(zero), float(one - zero))
    return changes
