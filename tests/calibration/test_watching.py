import numpy as np
from helpers import save_scene

import mvdet
from mvdet.calibration.people.records import Clock
from mvdet.calibration.settings import CalibrateSettings
from mvdet.calibration.watching import watching
from mvdet.detections import Boxes
from mvdet.formats.images import write_image
from mvdet.fusion.detectors import source


def test_the_detector_is_spared_the_pictures_of_an_empty_floor(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    peopled = range(150, 170)
    for frame in range(200):
        image = rng.integers(100, 110, (144, 192, 3), np.uint8)
        if frame in peopled:
            left = 8 * (frame - peopled.start)
            image[60:72, left : left + 5] = 0
        write_image(tmp_path / "a" / f"{frame}.png", image)
    shown = []

    def network(view, number, image):
        shown.append(number)
        left = 8.0 * (number - peopled.start)
        return Boxes.certain([[left, 60, left + 5, 72]] if image.min() == 0 else [])

    monkeypatch.setattr(source, "_Network", lambda *_: network)
    scene = mvdet.Scene.load(save_scene({"fps": 2, "cameras": [{"name": "a", "frames": "a"}]}))
    with watching(scene, CalibrateSettings.compose({}), pictures=400, wait=1) as watch:
        watch.sampler.grow(50, {0: Clock()})
        seen = watch.sampler.sample({0: Clock()}).seen[0]
    assert len(watch.sampler.moments) == 10 and len(seen) == 20
    assert sorted(shown)[1:] == list(peopled) or sorted(shown)[:-1] == list(peopled)
