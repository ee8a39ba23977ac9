from pydantic import PositiveInt

from mvdet.pipeline.settings import FramesSettings, StreamSettings
from mvdet.runs.settings import DataSettings, OutputSettings


class CalibrateSettings(FramesSettings, DataSettings, StreamSettings, OutputSettings):
    command = "calibrate"

    pictures: PositiveInt = 400
    """Of each camera: once the 2D detector has seen so many, no further moments are chosen. So many
    frames are kept of streams."""
    points: str | None = None
    """For one camera, in place of a scene: a CSV with the header u,v,x,y of pixels, and metres on
    the floor."""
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
    """How much to compare on: 12 frames with people in them, for each."""
