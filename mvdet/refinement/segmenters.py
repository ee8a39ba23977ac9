"""A class for every pixel: from an ADE20K model, or from the user's label images."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
from PIL import Image

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.footage.folder import numbered_images
from mvdet.formats.files import read_text, reading
from mvdet.geometry.camera import size_of
from mvdet.geometry.rig import Rig


class Segmenter(Protocol):
    classes: list[str]

    def __call__(self, view: int, number: int, image: Array) -> Array:
        """Indices into `classes`, at the size of `image`."""


def class_indices(classes: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """A class may have several names, as in ADE20K's "road, route"."""
    names = {name.lower() for name in wanted}
    found = [
        i
        for i, text in enumerate(classes)
        if names & set(re.split(r"\s*[,;]\s*", text.lower().strip()))
    ]
    if not found:
        raise InputError(
            f"the segmentation has none of the classes {', '.join(wanted)}; "
            f"it has {', '.join(classes[:20])}{' and more' if len(classes) > 20 else ''}"
        )
    return found


class HubSegmenter:
    def __init__(self, name: str, device: str) -> None:
        from mvdet.backends.hardware import pick_device
        from mvdet.backends.hub import load_pretrained

        model, self.processor = load_pretrained("AutoModelForSemanticSegmentation", name)
        self.model = model.to(pick_device(device)).requires_grad_(False)
        self.classes = [model.config.id2label[index] for index in range(model.config.num_labels)]

    def __call__(self, view: int, number: int, image: Array) -> Array:
        inputs = self.processor(images=image, return_tensors="pt").to(self.model.device)
        labels = self.model(**inputs).logits[0].argmax(dim=0).cpu().numpy().astype(np.uint16)
        return cv2.resize(labels, size_of(image), interpolation=cv2.INTER_NEAREST_EXACT)


class LabelImages:
    """`folder/<camera>/<frame>.png` holds class indices, and `classes.txt` a name a line."""

    def __init__(self, folder: Path, rig: Rig) -> None:
        with reading(folder / "classes.txt", "a list of class names"):
            self.classes = read_text(folder / "classes.txt").strip().splitlines()
        self.folders = [folder / name for name in rig.names]
        self.files = [numbered_images(camera) for camera in self.folders]

    def __call__(self, view: int, number: int, image: Array) -> Array:
        if number not in self.files[view]:
            raise InputError(f"{self.folders[view]}: no label image for frame {number}")
        path = self.folders[view] / self.files[view][number]
        # Pillow keeps a palette's indices, which OpenCV would turn into colours.
        with reading(path, "a label image"), Image.open(path) as picture:
            labels = np.asarray(picture).astype(np.uint16)
            if labels.ndim != 2:
                raise InputError("expected one channel of class indices, not colours")
        return cv2.resize(labels, size_of(image), interpolation=cv2.INTER_NEAREST_EXACT)
