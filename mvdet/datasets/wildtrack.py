"""WILDTRACK, with MVDet's split."""

from collections.abc import Sequence

from mvdet.datasets.image_subsets import ImageSubsets, read_image_subsets
from mvdet.geometry.grid import Grid
from mvdet.scene import Scene

FACTS = ImageSubsets(
    name="WILDTRACK",
    origin="https://www.epfl.ch/labs/cvlab/data/data-wildtrack/",
    cameras=("CVLab1", "CVLab2", "CVLab3", "CVLab4", "IDIAP1", "IDIAP2", "IDIAP3"),
    intrinsics="intrinsic_zero",
    metres=0.01,
    grid=Grid((-3, 9), (-9, 27), cell=0.1),
    first_test_frame=1800,
    fps=10,  # The labelled frames are 5 numbers and half a second apart.
)


def read(path: str, views: Sequence[object] | None = None) -> Scene:
    return read_image_subsets(FACTS, path, views)
