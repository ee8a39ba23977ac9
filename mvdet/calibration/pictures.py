"""The pictures by which a user judges a calibration."""

from pathlib import Path

from mvdet.footage import Shot
from mvdet.formats.images import write_image
from mvdet.formats.names import file_names
from mvdet.geometry.coverage import views_per_cell
from mvdet.scene import Scene

PICTURES = ("views", "floor.png", "coverage.png")
_COVERAGE_CELLS = 40_000
"""Enough for a picture, however large the area is."""


def draw_rig(scene: Scene, shot: Shot, out: Path) -> None:
    from mvdet.plots.calibration import draw_calibration, draw_floor_views
    from mvdet.plots.charts import coverage_chart

    for camera, name, image in zip(
        scene.rig, file_names(scene.rig.names), shot.images, strict=True
    ):
        write_image(out / "views" / f"{name}.jpg", draw_calibration(camera, scene, image))
    write_image(out / "floor.png", draw_floor_views(scene, shot.images))
    grid = scene.site.grid.coarse(_COVERAGE_CELLS)
    coverage_chart(scene, grid, views_per_cell(scene.rig, grid)).savefig(out / "coverage.png")
