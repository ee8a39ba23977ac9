import cv2
import numpy as np

from mvdet.detections import Boxes
from mvdet.footage import Shot
from mvdet.fusion.fixtures import Fixtures

POSTER, WAITING, LATECOMER, PASSER_BY = ([x, 20, x + 30, 100] for x in (10, 60, 110, 22))


def test_a_poster_is_dropped_and_people_who_wait_are_not():
    rng = np.random.default_rng(0)
    room, *figures = (
        cv2.resize(rng.integers(0, 255, (20, 20, 3), dtype=np.uint8), (160, 120)) for _ in range(4)
    )
    fixtures = Fixtures(2)
    kept = []
    for second in range(100):
        image = room.copy()
        boxes = [POSTER, WAITING]
        image[20:100, 60:90] = np.roll(figures[0], 3 * (second // 20), axis=1)[:80, :30]
        if second >= 10:
            boxes.append(LATECOMER)
            image[20:100, 110:140] = figures[1][:80, :30]
        if second in (30, 80):
            boxes.append(PASSER_BY)
            image[20:100, 22:52] = figures[2][:80, :30]
        light = 1 - second / 300
        image = (image * light + rng.normal(0, 3, image.shape)).clip(0, 255).astype(np.uint8)
        found = [Boxes.certain(boxes + rng.normal(0, 0.5, (len(boxes), 4))), None]
        fixtures.watch(Shot(second, second, [image, None]), found)
        kept.append((fixtures.without(found)[0].xyxy[:, 0] / 10).round().tolist())
    assert kept[50] == [1, 6, 11] and kept[65] == kept[99] == [6, 11]


def test_the_floor_that_someone_has_left_hides_nobody_later():
    image = np.random.default_rng(0).integers(0, 255, (120, 160, 3), dtype=np.uint8)
    fixtures = Fixtures(1)
    for second in range(100):
        found = [Boxes.certain([WAITING] if second in (0, 1, 2, 99) else [])]
        fixtures.watch(Shot(second, second, [image]), found)
    assert len(fixtures.without(found)[0]) == 1
