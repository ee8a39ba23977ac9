"""The settings of a training, and of the commands that train. The defaults are DeepMCD's."""

from typing import Any, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StrictBool,
)

from mvdet.fusion.settings import FusionSettings
from mvdet.models.spec import ModelSpec
from mvdet.pipeline.settings import FramesSettings, StreamSettings
from mvdet.runs.settings import DataSettings, OutputSettings
from mvdet.runtime.settings import Precision, Settings, Share

_SURE_ENOUGH_TO_TEACH = 0.7
"""Of the people whom fusion scores from 0.4 up to this, fewer than half are real."""
FEWEST_ADAPT_FRAMES = 5
"""So that training, validation and the test of agreement each get some."""


class Schedule(Settings):
    epochs: PositiveInt = 60
    """Each is followed by a validation."""
    extra_epochs: NonNegativeInt = 0
    """The most that are added while the validation's MODA is still rising."""
    steps_per_epoch: PositiveInt | None = None
    """null takes each positive example once, or a fixed number of pixels of whole frames."""
    batch_size: int = Field(default=64, ge=2)
    """Sparse examples per step and device."""
    frames_per_step: PositiveInt = 1
    """Whole frames per step and device."""
    optimizer: Literal["sgd", "adam", "adamw", "adadelta", "rmsprop"] = "adam"
    """sgd, adam, adamw, adadelta or rmsprop."""
    lr: PositiveFloat | None = 0.0001
    """The learning rate; null is the optimiser's own."""
    momentum: Share = 0.9
    """For sgd."""
    weight_decay: NonNegativeFloat = 0
    """As the optimiser takes it."""
    one_cycle: bool = False
    """Warm the rate up, then let it fall to zero."""
    penalty: Literal["none", "l1", "l2"] = "none"
    """l1 or l2 adds that norm of the head's weights to the loss."""
    penalty_weight: NonNegativeFloat = 0.0001
    """The weight of that norm."""
    focal: NonNegativeFloat = 0
    """The focal exponent; 0 is plain cross-entropy."""
    single_view: NonNegativeFloat = 0
    """The weight of a second loss, on one view alone; for model.head=pooled."""
    freeze: bool = True
    """Keep the backbone fixed."""
    freeze_stem: bool = False
    """Keep a ResNet's first layer fixed, unless it starts from random weights."""
    validation: float = Field(default=0.15, gt=0, lt=1)
    """The last share of the training footage, which validates."""
    validation_frames: PositiveInt = 30
    """The most whole frames on which the threshold is chosen."""
    train_on_validation: float = Field(default=0, ge=0, lt=1)
    """The last share of the epochs, which keep the threshold and train on those frames too."""
    accelerator: str = "auto"
    """auto, cpu or gpu."""
    devices: PositiveInt | list[NonNegativeInt] = 1
    """Per node. More than one process means DDP."""
    num_nodes: PositiveInt = 1
    """Machines."""
    precision: Precision = "auto"
    """bf16 or fp32; auto is bf16 where the hardware has it."""
    workers: PositiveInt = 1
    """Threads that prepare batches."""

    @property
    def processes(self) -> int:
        per_node = self.devices if isinstance(self.devices, int) else len(self.devices)
        return self.num_nodes * per_node


class Sampling(Settings):
    positive_ratio: float = Field(default=0.33, gt=0, lt=1)
    """r, the share of positives in each batch of sparse examples."""
    hard_negatives: Literal["none", "shifted", "mixed", "both"] = "both"
    """none, shifted, mixed or both. They fill what positives and as many easy negatives leave."""
    hard_from: Literal["cells", "boxes"] = "cells"
    """cells takes free cells that show people. boxes shifts and mixes people's own boxes, as the
    paper does, or takes those of the data set."""
    negatives_per_frame: PositiveInt = 48
    """Free cells or boxes drawn from each labelled frame."""
    mined_frames: NonNegativeInt = 0
    """Training frames that are searched after each epoch, for false alarms to train on."""
    input_dropout: bool = False
    """Cover a part of each crop with noise."""
    dropout_extent: tuple[Share, Share] = (0.25, 0.5)
    """The least and the most of the box's side that it covers."""
    jitter: bool = False
    """Flips, colour changes and small shifts."""


class Augmentation(Settings):
    """For training on whole frames."""

    flip: Share = 0
    """The chance that a view is mirrored."""
    scale: NonNegativeFloat = 0.2
    """The natural logarithm of the largest zoom."""
    shift: NonNegativeFloat = 0.08
    """The largest shift, as a share of the picture."""
    rotation: NonNegativeFloat = 3
    """The largest turn, in degrees."""
    colour: NonNegativeFloat = 0.3
    """The spread of exposure, contrast, hue and saturation."""
    calibration_noise: NonNegativeFloat = 0.9
    """Degrees by which a camera may seem turned."""
    calibration_metres: NonNegativeFloat = 0.12
    """The most that this may shift a person, for a camera that is far away."""
    dusk: Share = 0.25
    """The chance of dim light, with a sensor's noise."""
    shadows: Share = 0.3
    """The chance of patches or bands of shadow."""
    scenery: Share = 0.25
    """The chance that a view has new things on its floor and walls, behind the people."""
    drop_cameras: Share = 0.35
    """The chance that some cameras are left out."""
    occluders: NonNegativeInt = 4
    """The most that are placed in 3D."""
    crowd: Share = 0.5
    """The chance that other frames' people are added."""
    sigma: PositiveFloat = 0.18
    """Metres: the width of the target around each person."""


class Monocular(Settings):
    data: dict[str, Any] = Field(default_factory=dict)
    """The data set of the monocular stage."""
    trainer: Schedule = Schedule(epochs=10, optimizer="sgd", lr=0.005, freeze=False)
    sampling: Sampling = Sampling(input_dropout=True, negatives_per_frame=24, mined_frames=50)
    test_images: PositiveInt | None = None
    """The most images on which the miss rate is scored; null is all."""
    nms_overlap: Share = 0.6
    """Among the detections, as a share of the smaller box."""


class Recipe(DataSettings, OutputSettings):
    """All that the multi-view stage depends on."""

    resume: StrictBool = False
    """Go on with the stopped run in `out`."""
    init: str | None = None
    """A checkpoint to start from."""
    weights: str = "pretrained"
    """The backbone's first weights: pretrained, random, or a local file."""
    seed: NonNegativeInt = 0
    """Of the first weights and of every batch."""
    model: ModelSpec = ModelSpec()
    trainer: Schedule = Schedule()
    sampling: Sampling = Sampling()
    augment: Augmentation = Augmentation()


class _Tested(Recipe):
    test_frames: PositiveInt | None = None
    """The most whole frames to test on; null is all."""
    score_seen: bool = False
    """Also test on frames that the checkpoint was trained on."""


class Miniatures(Settings):
    clips: PositiveInt
    """Caltech videos to train on, and as many to test."""
    frames: PositiveInt
    """Of EPFL-RLC."""
    labelled: PositiveInt
    """Whole frames to validate on, and as many to test."""


class TrainSettings(_Tested):
    command = "train"

    stage: Literal["auto", "both", "mono", "multiview"] = "auto"
    """both, mono or multiview. auto is both, or multiview when `init` is given."""
    miniatures: Miniatures | None = None
    """Render stand-ins for both of DeepMCD's data sets first: {clips, frames, labelled}."""
    mono: Monocular = Monocular()

    @property
    def stages(self) -> dict[str, Schedule]:
        """Those that run, in order."""
        both = {"mono": self.mono.trainer, "multiview": self.trainer}
        stage = "multiview" if self.stage == "auto" and self.init else self.stage
        return {stage: both[stage]} if stage in both else both


class StudySettings(_Tested):
    command = "study"

    study: Literal["views", "tree", "nms", "folds"]
    """views, tree, nms or folds."""
    checkpoint: str
    """The model to study."""
    folds: int = Field(default=5, ge=2)
    """For study=folds."""


class AdaptSettings(FramesSettings, StreamSettings, Recipe):
    command = "adapt"

    frames: int = Field(default=240, ge=FEWEST_ADAPT_FRAMES)
    """The most frames to label. The last tenth only measures the agreement with fusion."""
    mend: bool = True
    """First mend the calibration and the clocks. The checkpoint keeps the result."""
    trainer: Schedule = Schedule(extra_epochs=12)
    fusion: FusionSettings = FusionSettings(threshold=_SURE_ENOUGH_TO_TEACH)


class DemoSettings(Recipe):
    command = "demo"

    stage: Literal["multiview"] = "multiview"
    """The demo has no monocular stage."""
