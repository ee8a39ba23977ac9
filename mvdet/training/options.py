"""The settings of a training. conf/trainer, conf/sampling and conf/train.yaml describe each key."""

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from mvdet.models.spec import ModelSpec
from mvdet.settings import Precision, Settings, Share


class Schedule(Settings):
    epochs: PositiveInt
    steps_per_epoch: PositiveInt | None
    batch_size: int = Field(ge=2)
    frames_per_step: PositiveInt
    optimizer: Literal["sgd", "adam", "adamw", "adadelta", "rmsprop"]
    lr: PositiveFloat | None
    momentum: Share
    weight_decay: NonNegativeFloat
    one_cycle: bool
    penalty: Literal["none", "l1", "l2"]
    penalty_weight: NonNegativeFloat
    focal: NonNegativeFloat
    single_view: NonNegativeFloat
    freeze: bool
    validation: float = Field(gt=0, lt=1)
    validation_frames: PositiveInt
    absorb: float = Field(ge=0, lt=1)
    accelerator: str
    devices: PositiveInt | list[NonNegativeInt]
    num_nodes: PositiveInt
    precision: Precision
    workers: PositiveInt

    @property
    def processes(self) -> int:
        return self.num_nodes * (
            self.devices if isinstance(self.devices, int) else len(self.devices)
        )


class Sampling(Settings):
    positive_ratio: float = Field(gt=0, lt=1)
    hard_negatives: Literal["none", "shifted", "mixed", "both"]
    negatives_per_frame: PositiveInt
    input_dropout: bool
    dropout_extent: tuple[Share, Share]
    jitter: bool


class Augmentation(Settings):
    flip: Share
    scale: NonNegativeFloat
    shift: NonNegativeFloat
    rotation: NonNegativeFloat
    colour: NonNegativeFloat
    calibration_noise: NonNegativeFloat
    drop_cameras: Share
    occluders: NonNegativeInt
    crowd: Share
    sigma: PositiveFloat


class Monocular(Settings):
    data: dict[str, Any]
    trainer: Schedule
    sampling: Sampling
    test_images: PositiveInt | None
    nms_overlap: Share


class Recipe(Settings):
    """All that the multi-view stage depends on, beside its data."""

    model: ModelSpec
    trainer: Schedule
    sampling: Sampling
    augment: Augmentation
    init: str | None
    weights: str
    seed: NonNegativeInt
