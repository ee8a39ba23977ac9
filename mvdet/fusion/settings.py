from typing import Literal

from pydantic import PositiveFloat

from mvdet.runtime.settings import Settings, Share


class DetectorSettings(Settings):
    model: str = "facebook/detr-resnet-50"
    """A transformers model, by its hub name or its folder; or fasterrcnn."""
    weights: str | None = None
    """A local file for fasterrcnn."""
    files: str | None = None
    """Your own boxes instead: a folder with CAMERA.txt (MOT) or CAMERA.json (COCO)."""
    person_class: int | None = None
    """The class of people in those files, where they do not name it."""
    threshold: float = 0.7
    """The score from which a box is used."""
    person_height: PositiveFloat = 80
    """Pixels that the detector needs. Where people are smaller, it looks closer."""
    cache: str | None = None
    """A folder that keeps the boxes. By default, mvdet in the user's cache folder."""


class FusionSettings(Settings):
    rule: Literal["evidence", "paper"] = "evidence"
    """evidence weighs each box's edges, and what the other cameras should have seen; paper averages
    the foot points that lie within R1 of each other."""
    radius: PositiveFloat = 3
    """R1: metres within which two boxes may seed one person."""
    threshold: Share = 0.4
    """The score from which a person counts."""
