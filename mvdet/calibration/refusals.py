"""Why a rig that was found from people must not be used, and what to record instead."""

from collections.abc import Iterator

import numpy as np

from mvdet.calibration.people.placing import LEAST_EXCESS, Newcomer
from mvdet.calibration.people.solver import Placed
from mvdet.calibration.people.verdict import breadth
from mvdet.calibration.survey import Survey
from mvdet.errors import Failure, InputError
from mvdet.geometry.camera import Camera
from mvdet.geometry.soundness import shared_floor

MANY_BOXES = 45
"""With so many in a camera, it would have been placed if it could be."""
MOST_UNCERTAINTY = 0.45
"""Metres. Beyond it, a person may land outside the half metre that counts as found."""
SHARED_FLOOR = 0.2
"""The share of a camera's floor that others must see, for it to be expected to meet them."""
_FEWEST_TESTED = 5
_NARROWEST = 0.7
"""Metres. People who keep to a narrower strip say nothing of the floor beside it."""
_USUAL_HEIGHTS = (1.2, 2.3)
"""Metres, of a site's usual person: from a school's to what a poor survey makes of adults."""
_WRONG_HEIGHT = 0.12
"""The share by which a camera's `height` may differ from where the rest puts it."""
_WRONG_POINT = 0.5
"""Metres by which a floor point may miss, beyond the camera's uncertainty."""
_WALK = "Record two minutes or more in which people walk all over"


def stands_alone(found: Survey, view: int) -> bool:
    """Whether a camera's own calibration says that it shares no floor, so nothing can test it."""
    camera = found.known[view].given
    others: list[Camera] = [placed.camera for placed in found.placed.values()]
    return bool(camera and others and shared_floor(camera, others) < SHARED_FLOOR)


def refuse_if_unsound(found: Survey, subject: str) -> None:
    _refuse_another_unit(found, subject)
    views = range(len(found.known))
    missing = [v for v in views if v not in found.placed and not stands_alone(found, v)]
    missing.sort(key=found.boxes)
    causes = [_unplaced(found, view) for view in missing]
    causes += [c for view, one in found.placed.items() for c in _doubts(found.name(view), one)]
    if causes:
        others = [found.name(view) for view in missing[1:]]
        also = f". These could not be placed either: {', '.join(others)}" if others else ""
        raise Failure(f"{subject}: {causes[0]}{also}")
    for cause in _contradictions(found):
        raise InputError(f"{subject}: {cause}")


def _refuse_another_unit(found: Survey, subject: str) -> None:
    low, high = _USUAL_HEIGHTS
    if found.has_length and not found.is_mended and not low < found.person_height < high:
        named = next(one for one in found.known if len(one.points) or one.height)
        key = "points" if len(named.points) else "height"
        raise InputError(
            f"{subject}: by the `{key}` of camera '{named.blank.name}', people would be "
            f"{found.person_height:.3g} m tall. Give metres, whatever `units` says"
        )


def _on_a_line(name: str) -> str:
    return f"the people in camera '{name}' keep to one line. {_WALK} its floor, near and far"


def _unplaced(found: Survey, view: int) -> str:
    name = found.name(view)
    alone = Newcomer(view, found.known[view], found.sample, None)
    if found.boxes(view) < MANY_BOXES or not alone.guesses:
        return (
            f"camera '{name}' shows too few people who move and are seen whole: it has "
            f"{found.boxes(view)} boxes. {_WALK} its floor"
        )
    if min(breadth(alone.places(guess, found.sample).xy) for guess in alone.guesses) < _NARROWEST:
        return _on_a_line(name)
    return (
        f"the people in camera '{name}' match no other camera's. Either it shares no floor with "
        "them, or its footage is from another time, over a minute off. Record all cameras at once, "
        "while people walk where their views overlap"
    )


def _doubts(name: str, placed: Placed) -> Iterator[str]:
    agreement = placed.agreement
    if placed.breadth < _NARROWEST and not placed.is_kept:
        yield _on_a_line(name)
    if agreement.people < _FEWEST_TESTED:
        yield (
            f"camera '{name}' shares too few people with the others to test it: "
            f"{agreement.people} in the frames that were not fitted. {_WALK} the floor that "
            "they share"
        )
    if agreement.excess < LEAST_EXCESS:
        yield (
            f"camera '{name}' agrees with the others on only {agreement.share:.0%} of the people "
            f"in frames that were not fitted, and {agreement.chance:.0%} would by chance. It may "
            "have moved, or its clock jumped. Choose a steady part with start= and stop=, or "
            "record again"
        )
    if placed.uncertainty > MOST_UNCERTAINTY and not placed.is_kept:
        yield (
            f"camera '{name}' may be {placed.uncertainty:.1f} m off on the floor. {_WALK} its "
            "floor and across its neighbours'; or give far-apart cameras some floor `points`"
        )


def _contradictions(found: Survey) -> Iterator[str]:
    """Between the people and what the scene says."""
    for view, placed in found.placed.items():
        known = found.known[view]
        height = placed.camera.centre[2]
        if known.height and abs(height / known.height - 1) > _WRONG_HEIGHT:
            yield (
                f"camera '{found.name(view)}' has `height: {known.height:g}`, but the rest of the "
                f"scene puts it {height:.2f} m up. Correct one, or remove it"
            )
        misses = np.linalg.norm(
            placed.camera.to_floor(known.points[:, :2])[0] - known.points[:, 2:], axis=1
        )
        if misses.max(initial=0) > _WRONG_POINT + placed.uncertainty:
            u, v, *_ = known.points[misses.argmax()]
            yield (
                f"camera '{found.name(view)}': its floor point at pixel ({u:g}, {v:g}) is "
                f"{misses.max():.1f} m from where the rest puts it. Check for swapped or "
                "mistyped points"
            )
        if placed.clock.offset and not found.has_rate:
            yield (
                f"camera '{found.name(view)}' is {abs(placed.clock.offset):.0f} frames off the "
                "others. Give the scene its `fps`, so that this can be written as an `offset`"
            )
