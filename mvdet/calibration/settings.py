from pydantic import PositiveInt

from mvdet.pipeline.settings import FramesSettings
from mvdet.runs.settings import DataSettings, OutputSettings


class CalibrateSettings(OutputSettings):
    command = "calibrate"

    points: str
    """A CSV with the header u,v,x,y: pixels, and metres on the floor."""
    intrinsics: str | None = None
    """A calibration with K. Without one, the focal length and the distortion are found too."""
    camera: str | None = None
    """The camera's name, if `intrinsics` holds several."""
    frames: str | None = None
    """The picture, video or folder that the pixels are from."""
    size: tuple[PositiveInt, PositiveInt] | None = None
    """The pictures' [width,height], in place of `frames`."""


class CheckSettings(FramesSettings, DataSettings, OutputSettings):
    command = "check"

    people: bool = True
    """Compare where and when the cameras see people. This runs the 2D detector."""
    bursts: PositiveInt = 4
    """Stretches of the footage to compare on, each of 12 frames half a second apart."""
