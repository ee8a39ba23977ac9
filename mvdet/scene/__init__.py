"""A site with its footage and labels, and the scene file that describes one."""

from mvdet.scene.scene import Scene, boxes_by_camera, from_frame
from mvdet.scene.site import Site

__all__ = ["Scene", "Site", "boxes_by_camera", "from_frame"]
