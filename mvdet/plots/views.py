"""What lies on the floor, drawn into a camera's picture."""

from mvdet.detections import Array
from mvdet.geometry.camera import Camera, lift
from mvdet.geometry.polygons import along
from mvdet.plots.drawing import Colour, Name, outline
from mvdet.plots.floor import FloorPlan, Shape


def stroke(image: Array, camera: Camera, points: Array, colour: Colour, width: int = 1) -> None:
    """A path of (N, 3) points. The camera has the image's size."""
    for piece in camera.trace(points):
        outline(image, piece, colour, False, width)


def name_place(camera: Camera, shape: Shape) -> Array | None:
    """The pixel of its anchor; failing that, the middle of what the camera shows of it."""
    for xy in (shape.anchor[None], along(shape.corners)):
        pixels, shown = camera.project(lift(xy))
        if shown.any():
            return pixels[shown].mean(axis=0)
    return None


def draw_shapes(image: Array, camera: Camera, plan: FloorPlan, width: int = 1) -> list[Name]:
    """Returns the names of those that the camera shows."""
    names = []
    for shape in plan.shapes:
        points = lift(along(shape.corners, closed=not shape.is_line))
        stroke(image, camera, points, shape.colour, width)
        if shape.name and (at := name_place(camera, shape)) is not None:
            names.append(Name(shape.name, at, shape.colour))
    return names
