"""A MOTChallenge sequence (img1/ and gt/gt.txt), as a monocular set. Its last fifth tests."""

from pathlib import Path

from mvdet.datasets.common import dataset_folder
from mvdet.detections import Boxes
from mvdet.footage.folder import ImageFolder
from mvdet.footage.recording import Recording
from mvdet.formats.boxes import read_boxes
from mvdet.scene.examples import ImageSet, Truth


def read(path: str, proposals: str | None = None) -> ImageSet:
    root = dataset_folder(path, "A MOT sequence", "https://motchallenge.net/", "gt/gt.txt")
    folder = ImageFolder(root / "img1")
    footage = Recording({"img1": folder})
    first = int(folder.numbers[0])
    labels = read_boxes(root / "gt" / "gt.txt", truth=True, first_frame=first)
    images = [(n, Truth(boxes.xyxy, boxes.ignore)) for n, boxes in labels.items() if n in footage]
    cut = len(images) * 4 // 5
    found = read_boxes(Path(proposals).expanduser(), first_frame=first) if proposals else None
    lookup = None if found is None else (lambda frame: found.get(frame, Boxes()))
    return ImageSet(footage.read, dict(images[:cut]), dict(images[cut:]), folder.size, lookup)
