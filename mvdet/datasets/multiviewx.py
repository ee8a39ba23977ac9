"""MultiviewX, with MVDet's split."""

from collections.abc import Sequence

from mvdet.datasets.image_subsets import ImageSubsets, read_image_subsets
from mvdet.geometry.grid import Grid
from mvdet.scene import Scene

FACTS = ImageSubsets(
    name="MultiviewX",
    origin="https://github.com/hou-yz/MultiviewX",
    cameras=tuple(f"Camera{number}" for number in range(1, 7)),
    intrinsics="intrinsic",
    metres=1.0,
    grid=Grid((0, 25), (0, 16), cell=0.1),
    first_test_frame=360,
    fps=2,
)


def read(path: str, views: Sequence[object] | None = None) -> Scene:
    return read_image_subsets(FACTS, path, views)
