import numpy as np

from mvdet.footage.recording import Recording
from mvdet.geometry.rig import Rig
from mvdet.scene import Site
from mvdet.training.choosing import choose_frames


class Pictures:
    """A camera whose floor is empty, but for a few frames."""

    times = start = None

    def __init__(self, camera, people, count):
        self.camera, self.people = camera, people
        self.size, self.numbers = camera.size, np.arange(count)

    def read(self, index):
        image = np.full((*self.size[::-1], 3), 200, np.uint8)
        if index in self.people:
            box = Rig([self.camera]).boxes(np.array([self.people[index]], float))[0, 0]
            left, top, right, bottom = np.nan_to_num(box).astype(int)
            image[top:bottom, left:right] = 30
        return image


def test_the_chosen_frames_show_people_in_many_places(world):
    elsewhere = {301: (1.5, 1.5), 322: (4.5, 1.5), 343: (1.5, 3.5), 364: (4.5, 3.5)}
    people = dict.fromkeys(range(100, 140), (3, 2.5)) | elsewhere
    footage = Recording({camera.name: Pictures(camera, people, 400) for camera in world.rig})
    site = Site(world.rig, world.grid)
    chosen = choose_frames(footage, site, footage.numbers, 70)
    assert len(set(chosen)) == 70 and set(people) <= set(chosen)
    few = choose_frames(footage, site, np.array([*range(100), *sorted(people)]), 48)
    assert set(elsewhere) <= set(few) and 0 in few
