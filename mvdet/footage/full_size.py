"""A frame's pictures at their full size, after it was decoded smaller."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from mvdet.detections import Array
from mvdet.footage.recording import Recording
from mvdet.geometry.camera import size_of


class FullSize(Sequence[Array | None]):
    """They are decoded again only once they are asked for."""

    def __init__(self, footage: Recording, number: int, images: Sequence[Array | None]) -> None:
        self._footage = footage
        self._number = number
        self._given = images

    @cached_property
    def _images(self) -> list[Array | None]:
        images = list(self._given)
        for view, (source, image) in enumerate(zip(self._footage.sources, images, strict=True)):
            if image is not None and size_of(image) != source.size:
                images[view] = self._footage.read(view, self._number)
        return images

    def __len__(self) -> int:
        return len(self._given)

    def __getitem__(self, index: Any) -> Any:
        return self._images[index]

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets a plain list."""
        return list, (self._images,)
