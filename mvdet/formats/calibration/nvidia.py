"""NVIDIA's calibration.json, as in Metropolis and the AI City challenge."""

from typing import Any

from mvdet.formats.calibration.keys import from_keys
from mvdet.formats.calibration.record import Calibration, pick


def from_nvidia(content: dict[str, Any], camera: str) -> Calibration:
    sensors = [
        ([str(s["id"])], s) for s in content["sensors"] if s.get("type", "camera") == "camera"
    ]
    sensor = pick(sensors, camera)
    attributes = {item["name"]: item["value"] for item in sensor.get("attributes", [])}
    # Here `cameraMatrix` is the whole projection, and `homography` follows from it.
    keys = {k: v for k, v in (attributes | sensor).items() if k != "homography" and v != ""}
    projection = keys.pop("cameraMatrix", None)
    if "extrinsicMatrix" not in keys:
        keys = {k: v for k, v in keys.items() if k != "intrinsicMatrix"} | {"P": projection}
    return from_keys(keys) | Calibration(free_form=False)
