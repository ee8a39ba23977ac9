from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from mvdet.geometry.person import PAPER_HEIGHT
from mvdet.runtime.settings import Settings


class FitSettings(Settings):
    radius: PositiveFloat = 1
    """R2: metres by which a person's place in one view may differ from the shared one."""
    height: PositiveFloat = PAPER_HEIGHT
    """Metres, to start from."""
    aspect: PositiveFloat = 0.35
    """A box's width over its height."""
    step: PositiveFloat = 5
    """The first step, in units of 3 cm. It halves every 3 iterations."""
    iterations: PositiveInt = 8
    """Of the ascent."""


class RefineSettings(Settings):
    filter: bool | Literal["auto"] = "auto"
    """Drop people who are off the floor. auto does, unless that alone would need a download."""
    backproject: bool = True
    """Fit boxes and heights to the person masks."""
    masks: Literal["segmenter", "background"] = "segmenter"
    """Where the masks come from: segmenter, or background, which needs no download."""
    segmenter: str = "openmmlab/upernet-convnext-tiny"
    """An ADE20K model, by its hub name or its folder."""
    label_images: str | None = None
    """Your own segmentation instead: a folder with classes.txt and CAMERA/FRAME.png."""
    area: str | None = None
    """Your own floor instead: a saved area.npz, or a CSV polygon with the header x,y."""
    frames: PositiveInt = 25
    """Frames behind the automatic floor and the first background."""
    ground: tuple[str, ...] = (
        *("floor", "road", "sidewalk", "grass", "earth", "path"),
        *("rug", "field", "sand", "runway", "land"),
    )
    """The classes that people walk on."""
    person: tuple[str, ...] = ("person",)
    """The classes of people."""
    fit: FitSettings = FitSettings()
