"""The settings of a `Pipeline`, and of the commands that run one."""

from collections.abc import Iterable, Sized
from typing import TYPE_CHECKING, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, StrictBool

from mvdet.errors import InputError
from mvdet.formats.mvdet_grid import CELL
from mvdet.formats.trackeval import RADIUS
from mvdet.fusion.settings import DetectorSettings, FusionSettings
from mvdet.geometry.person import MATCH_RADIUS
from mvdet.refinement.settings import RefineSettings
from mvdet.runs.settings import CommandSettings, DataSettings, OutputSettings
from mvdet.runtime.settings import Precision
from mvdet.tracking.settings import TrackerSettings

if TYPE_CHECKING:  # --help needs the settings, and no OpenCV.
    from mvdet.scene import Scene


class FramesSettings(CommandSettings):
    """Which frames to look at, and with what."""

    start: NonNegativeInt = 0
    """The first frame number."""
    stop: NonNegativeInt | None = None
    """The frame number before which to end."""
    step: PositiveInt = 1
    """Take every step-th frame."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:1."""
    precision: Precision = "auto"
    """bf16 or fp32. auto is the model's int8 on a CPU, and else bf16 where the hardware has it."""
    detector: DetectorSettings = DetectorSettings()

    def frames_of(self, scene: "Scene") -> Iterable[int]:
        """The numbers that `start`, `stop` and `step` choose. A recording must have some."""
        numbers = scene.footage.select(self.start, self.stop, self.step)
        if isinstance(numbers, Sized) and not len(numbers):
            end = "" if self.stop is None else f" to stop={self.stop}"
            raise InputError(f"{scene.name} has no frames from start={self.start}{end}")
        return numbers


class StreamSettings(CommandSettings):
    wait: PositiveFloat = 900
    """For streams: the most seconds to wait for enough frames in which something moves."""


class _Finding(FramesSettings):
    method: Literal["model", "fusion"] = "model"
    """model needs `checkpoint`; fusion needs no training."""
    checkpoint: str | None = None
    """A model from `adapt`, `train` or `export`."""
    threshold: float | None = Field(default=None, gt=0, le=1)
    """The score from which a person counts. By default the checkpoint's, or fusion.threshold."""
    every_cell: bool = False
    """Score all cells, as the paper does, and not only those near people."""
    track: bool = False
    """Give people identities."""
    watch_cameras: bool = True
    """Leave a camera out while it is frozen, covered, moved or swapped."""
    fusion: FusionSettings = FusionSettings()
    tracker: TrackerSettings = TrackerSettings()
    refine: RefineSettings | None = None
    """semantic drops people who are off the floor, and fits their boxes to person masks."""


class _AnySite(CommandSettings):
    other_site: bool = False
    """Use a checkpoint that was trained at another site."""


class PipelineSettings(_AnySite, _Finding):
    command = "pipeline"


class ResultSettings(_Finding, DataSettings, OutputSettings):
    """Which files to write, beside the tables."""

    report: bool = True
    """Write report.html."""
    video: bool | Literal["blur", "map"] = False
    """Write video.mp4. blur makes the views too blurred to know anyone by; map leaves them out."""
    occupancy: bool = False
    """Write each frame's per-cell probabilities."""
    mot: bool = False
    """Write each camera's tracks in MOTChallenge format."""
    trackeval: bool = False
    """Write the tracks on the floor for TrackEval."""
    mvdet_grid: bool = False
    """Write the detections as MVDet's `frame x y` grid file."""
    grid_cell: PositiveFloat = CELL
    """Metres in one unit of MVDet's grid files."""


class DetectSettings(_AnySite, ResultSettings):
    command = "detect"

    resume: StrictBool = False
    """Go on from where the run in `out` stopped."""
    shards: PositiveInt | None = None
    """Split recorded footage by time into so many jobs, for hydra/launcher= to run side by side."""


class EvaluateSettings(ResultSettings):
    command = "evaluate"

    detections: str | None = None
    """Score this instead of a method: a CSV, MVDet's grid file, or a folder of Caltech results."""
    labels: str | None = None
    """A CSV or MVDet's grid file, in place of the labels of `data`."""
    radius: PositiveFloat = MATCH_RADIUS
    """Metres within which a detection matches a label."""
    track_radius: PositiveFloat = RADIUS
    """Metres within which they match for IDF1, MOTA and HOTA."""
    score_seen: bool = False
    """Also score frames that the checkpoint was trained on."""


class ExportSettings(_AnySite, DataSettings, OutputSettings):
    command = "export"

    checkpoint: str
    """A fast model."""
    threshold: float | None = None
    """For the file's metadata. By default, the checkpoint's."""
