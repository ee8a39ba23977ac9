"""What lies on the floor, drawn into a camera's picture."""

from mvdet.detections import Array
from mvdet.geometry.camera import Camera, lift
from mvdet.geometry.polygons import along
from mvdet.plots.drawing import Colour, Name, outline
from mvdet.plots.floor import FloorPlan


def stroke(image: Array, camera: Camera, points: Array, colour: Colour, width: int = 1) -> None:
    """A path of (N, 3) points. The camera has the image's size."""
    for piece in camera.trace(points):
        outline(image, piece, colour, False, width)


def draw_shapes(image: Array, camera: Camera, plan: FloorPlan, width: int = 1) -> list[Name]:
    """Returns the names of those that the camera shows."""
    names = []
    for shape in plan.shapes():
        points = lift(along(shape.corners, closed=not shape.is_line))
        stroke(image, camera, points, shape.colour, width)
        pixels, shown = camera.project(points)
        if shape.name and shown.any():
            names.append(Name(shape.name, pixels[shown].mean(axis=0), shape.colour))
    return names
