"""Everything needed to build a model again. A checkpoint stores it as plain values."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from mvdet.settings import Settings, Share


class CropSpec(Settings):
    size: int = Field(default=224, ge=16, le=1024)
    shape: Literal["square", "warp"] = "square"
    padding: NonNegativeFloat = 0.1
    narrow: float = Field(default=50, ge=0, le=100)
    """Pixels cut from each side of a crop of 224; it scales with `size`."""

    @property
    def output(self) -> tuple[int, int]:
        """Width and height."""
        return self.size - 2 * round(self.narrow * self.size / 224), self.size


class NmsSpec(Settings):
    kind: Literal["ground", "rectangles"] = "ground"
    radius: NonNegativeFloat = 0.4
    overlap: Share = 0.3
    view: str | None = None


class ModelSpec(Settings):
    """conf/model/*.yaml describe each key."""

    sampler: Literal["map", "crops"]
    backbone: str
    depth: int | None
    blocks: PositiveInt | None = None
    head: Literal["pooled", "concat", "forest", "tree"]
    hidden: tuple[PositiveInt, ...] = ()
    trees: PositiveInt = 100
    grid_convs: bool = False
    levels: int = Field(2, ge=1, le=4)
    channels: int = Field(48, ge=1, le=2048)
    embedding: int = Field(32, ge=1, le=2048)
    samples: int = Field(6, ge=2, le=64)
    crop: CropSpec = CropSpec()
    person_height: PositiveFloat | None = None
    input_size: tuple[PositiveInt, PositiveInt] | None = None
    cell: PositiveFloat | None = None
    margin: NonNegativeInt = 0
    nms: NmsSpec = NmsSpec()
