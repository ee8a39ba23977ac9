"""MOTChallenge sequences (img1/ and gt/gt.txt), as a monocular set."""

from pathlib import Path

from mvdet.datasets.common import not_found
from mvdet.detections import Array, Boxes
from mvdet.errors import InputError
from mvdet.footage.folder import ImageFolder
from mvdet.footage.recording import Recording
from mvdet.formats.boxes import read_boxes
from mvdet.runtime.settings import Share
from mvdet.scene.examples import LEAST_VISIBLE, ImageSet, Truth

_LABELS = "gt/gt.txt"
_FRAMES_PER_SEQUENCE = 10**9
"""A frame's number is its sequence's index times this, plus its count from the first."""


def _sequences(path: str) -> list[Path]:
    """`path` itself, or those in it, as far down as the published archives hold them."""
    root = Path(path).expanduser()
    for depth in range(4):
        if found := sorted(root.glob("*/" * depth + _LABELS)):
            return [labels.parents[1] for labels in found]
    raise not_found(root, "A MOT sequence", "https://motchallenge.net/", _LABELS)


def _proposal_file(proposals: str, sequence: Path, is_alone: bool) -> Path:
    if proposals == "det":
        return sequence / "det" / "det.txt"
    path = Path(proposals).expanduser()
    if path.is_dir():
        is_det_folder = is_alone and (path / "det.txt").exists()
        return path / ("det.txt" if is_det_folder else f"{sequence.name}.txt")
    if not is_alone:
        raise InputError(
            f"{path}: one file cannot hold the boxes of several sequences. Give det for each "
            "one's own det/det.txt, or a folder with a SEQUENCE.txt for each"
        )
    return path


def read(path: str, test_share: Share, proposals: str | None = None) -> ImageSet:
    """`path` is a sequence, or a folder of them. The last `test_share` of each tests."""
    sequences = _sequences(path)
    footage = []
    training: dict[int, Truth] = {}
    test: dict[int, Truth] = {}
    found: dict[int, Boxes] = {}
    for index, sequence in enumerate(sequences):
        folder = ImageFolder(sequence / "img1")
        footage.append(Recording({"img1": folder}))
        first = int(folder.numbers[0])
        start = index * _FRAMES_PER_SEQUENCE - first
        labels = read_boxes(sequence / _LABELS, True, first, least_visible=LEAST_VISIBLE)
        images = [
            (start + frame, Truth(boxes.xyxy, boxes.ignore))
            for frame, boxes in labels.items()
            if frame in footage[-1]
        ]
        cut = int(len(images) * (1 - test_share) + 1e-9)
        training |= dict(images[:cut])
        test |= dict(images[cut:])
        if proposals:
            file = _proposal_file(proposals, sequence, len(sequences) == 1)
            found |= read_boxes(file, first_frame=index * _FRAMES_PER_SEQUENCE)

    def read_frame(view: int, frame: int) -> Array:
        index, count = divmod(frame, _FRAMES_PER_SEQUENCE)
        return footage[index].read(0, int(footage[index].numbers[0]) + count)

    lookup = (lambda frame: found.get(frame, Boxes())) if proposals else None
    return ImageSet(read_frame, training, test, lookup)
