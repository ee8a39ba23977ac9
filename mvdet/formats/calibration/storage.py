"""OpenCV's FileStorage, through its own parser, since its matrices may be stored in base64."""

from typing import Any

import cv2

from mvdet.errors import InputError

_LONGEST_LIST = 1000
"""OpenCV walks a list from its start for each item. No calibration value is nearly this long."""


def read_opencv_storage(text: str) -> dict[str, Any]:
    try:
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        return dict(_value(storage.root()))
    except (cv2.error, SystemError):
        raise InputError("OpenCV cannot parse it") from None


def _value(node: cv2.FileNode) -> Any:
    if node.isSeq():
        return [_value(node.at(index)) for index in range(min(node.size(), _LONGEST_LIST))]
    if not node.isMap():
        return node.string() if node.isString() else node.real()
    if not node.getNode("data").empty():
        return node.mat()
    if node.size() > 10 * _LONGEST_LIST:
        raise InputError(f"it has more than the limit of {10 * _LONGEST_LIST:,} keys")
    return {key: _value(node.getNode(key)) for key in node.keys()}  # noqa: SIM118
