"""NVIDIA's calibration.json, as in Metropolis and the AI City challenge."""

from typing import Any

from mvdet.formats.calibration.keys import from_matrix
from mvdet.formats.calibration.record import Calibration, image_size, numbers, pick


def from_nvidia(content: dict[str, Any], camera: str) -> Calibration:
    sensors = [
        ([str(s["id"])], s) for s in content["sensors"] if s.get("type", "camera") == "camera"
    ]
    sensor = sensors[0][1] if len(sensors) == 1 else pick(sensors, camera)
    attributes = {item["name"]: item["value"] for item in sensor.get("attributes", [])}
    stated = [attributes.get("frameWidth"), attributes.get("frameHeight")]
    size = image_size(stated) if all(stated) else None
    if "extrinsicMatrix" not in sensor:
        return from_matrix(sensor["cameraMatrix"]) | Calibration(size=size)
    pose = numbers(sensor["extrinsicMatrix"], "extrinsicMatrix", 3, 4)
    K = numbers(sensor["intrinsicMatrix"], "intrinsicMatrix", 3, 3)
    return Calibration(K=K, R=pose[:, :3], t=pose[:, 3], size=size)
