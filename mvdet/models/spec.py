"""Everything needed to build a model again. A checkpoint stores it as plain values."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from mvdet.runtime.settings import Settings, Share

_PAPER_CROP = 224


class CropSpec(Settings):
    size: int = Field(default=_PAPER_CROP, ge=16, le=1024)
    """Pixels."""
    shape: Literal["square", "warp"] = "square"
    """square keeps the box's proportions; warp stretches it to the crop."""
    padding: NonNegativeFloat = 0.1
    """Around the box, as a share of its side."""
    narrow: float = Field(default=50, ge=0, le=100)
    """Pixels cut from each side of a crop of 224, in the multi-view stage; scaled with `size`."""

    @property
    def output(self) -> tuple[int, int]:
        """Width and height."""
        return self.size - 2 * round(self.narrow * self.size / _PAPER_CROP), self.size


class NmsSpec(Settings):
    kind: Literal["ground", "rectangles"] = "rectangles"
    """rectangles compares the cells' rectangles in one view; ground compares positions."""
    radius: NonNegativeFloat = 0.5
    """Metres, for ground."""
    overlap: Share = 0.3
    """IoU, for rectangles."""
    view: str | None = None
    """The camera for rectangles; by default, the first."""


class ModelSpec(Settings):
    """The defaults are DeepMCD's. conf/model/fast.yaml changes them to the fast model's."""

    sampler: Literal["map", "crops"] = "crops"
    """The backbone runs on each cell's crops, or once per picture to give a map."""
    backbone: str = "googlenet"
    """googlenet, alexnet or a timm name."""
    depth: int | None = 23
    """d, at which the backbone is cut; null keeps all of it."""
    blocks: PositiveInt | None = None
    """Blocks kept of each ResNet stage; null keeps all."""
    widths: tuple[PositiveInt, ...] | None = None
    """Channels kept of the stages of resnet18 or resnet34, if `blocks` is 1; null keeps all, and
    so do labels of under 300 people. A model that starts from `init` keeps that one's."""
    head: Literal["pooled", "concat", "forest", "tree"] = "concat"
    """concat, forest and tree are tied to the cameras' names; pooled takes any number and order."""
    hidden: tuple[PositiveInt, ...] = (1024, 512)
    """The widths of the head's hidden layers."""
    trees: PositiveInt = 100
    """For head=forest."""
    grid_convs: bool = False
    """Let each cell see its neighbours."""
    levels: int = Field(default=2, ge=1, le=4)
    """For a map: the backbone's last feature maps, which are merged."""
    channels: int = Field(default=48, ge=1, le=2048)
    """For a map: of the merged map."""
    embedding: int = Field(default=32, ge=1, le=2048)
    """For a map: Q, the features of one cell in one view."""
    samples: int = Field(default=6, ge=2, le=64)
    """For a map: points up each cylinder's axis."""
    crop: CropSpec = CropSpec()
    person_height: PositiveFloat | None = None
    """Pixels. The input size follows from this and the rig; null keeps the frames' size."""
    input_size: tuple[PositiveInt, PositiveInt] | None = None
    """A fixed [width,height], in place of `person_height`."""
    cell: PositiveFloat | None = None
    """Metres; null keeps the data set's own grid."""
    margin: NonNegativeInt = 0
    """Cells past the area's edge, so that people just outside stay outside."""
    nms: NmsSpec = NmsSpec()

    @property
    def has_fixed_shapes(self) -> bool:
        """Whether it is a map with an MLP. The shapes in crops and trees depend on the data."""
        return self.sampler == "map" and self.head in ("pooled", "concat")
