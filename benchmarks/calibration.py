"""Calibration from people: seeded rigs, their times, and Terrace, the crossing and PETS.

python -m benchmarks.calibration DATA [rigs times terrace crossing pets]
"""

import logging
import sys
import time
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

import mvdet
from benchmarks import rigs
from mvdet.calibration.people.records import Known
from mvdet.calibration.people.sampling import Sampler
from mvdet.calibration.refusals import refuse_if_unsound
from mvdet.calibration.survey import survey
from mvdet.detections import Boxes
from mvdet.formats.boxes import read_boxes
from mvdet.formats.calibration.keys import to_keys
from mvdet.geometry.camera import lift
from mvdet.geometry.polygons import box_feet
from mvdet.geometry.rig import Rig
from mvdet.geometry.similarity import Similarity

SOLVED = 0.25
WRONG = 0.5
"""Metres on the floor."""
PETS_FRAMES = 795
PETS_FPS = 7


def timed_survey(walkers):
    """And its seconds, without those of drawing the boxes."""
    began = time.perf_counter()
    found = survey(walkers.unknown(), walkers.sampler())
    return found, time.perf_counter() - began - walkers.seconds


def seeded_rigs(data):
    errors = []
    for name, walkers in rigs.thirty(data):
        found, seconds = timed_survey(walkers)
        try:
            refuse_if_unsound(found, name)
        except mvdet.Failure as refusal:
            print(f"refused: {refusal}")
            continue
        errors.append(walkers.error([placed.camera for placed in found.placed.values()]))
        doubt = max(placed.uncertainty for placed in found.placed.values())
        print(f"{name:12} {errors[-1]:.2f} m off, uncertainty {doubt:.2f} m, {seconds:.1f} s")
    errors = np.array(errors)
    print(f"{(errors <= SOLVED).sum()} solved; {(errors > WRONG).sum()} accepted though wrong")


def times(data):
    cases = {"WILDTRACK": rigs.wildtrack(data, 0), "ring of 7": rigs.ring(7, 0)}
    cases |= {f"chain of {n}": rigs.chain(n, 0) for n in (8, 32)}
    cases |= {f"hall of {a * b}": rigs.hall(a, b, 0) for a, b in ((2, 4), (4, 8))}
    cases |= {"ring of 32": rigs.ring(32, 0)}
    for name, walkers in cases.items():
        found, seconds = timed_survey(walkers)
        pairs = walkers.overlapping_pairs()
        placed = f"{len(found.placed)} placed, {pairs} pairs overlap"
        print(f"{name:12} {placed}: {seconds:.1f} s, {seconds / pairs:.2f} s a pair")


def terrace(data):
    true = mvdet.load_dataset("terrace", data / "terrace")
    frames = {name: data / "terrace/Image_subsets" / name for name in true.rig.names}

    def calibrated(**by_camera):
        cameras = [{"name": n, "frames": f, **by_camera.get(n, {})} for n, f in frames.items()]
        return mvdet.calibrate({"fps": 25, "test_from": true.test_frames.start, "cameras": cameras})

    def moda(rig, footage=true.footage):
        scene = replace(true, site=replace(true.site, rig=Rig(rig)), footage=footage, source={})
        scores = mvdet.evaluate(scene, method="fusion").metrics
        return f"MODA {scores['moda']:.1f}, MODP {scores['modp']:.1f}"

    print("the survey:", moda(true.rig))
    found = calibrated(C1={"height": true.rig[0].centre[2]}).rig
    xy = np.vstack([p.xy for frame, p in true.labels.items() if not true.is_test(frame)])
    pairs = []
    for own, surveyed in zip(found, true.rig, strict=True):
        feet, is_shown = surveyed.project(lift(xy))
        pairs.append((own.to_floor(feet[is_shown])[0], xy[is_shown]))
    ours, theirs = map(np.vstack, zip(*pairs, strict=True))
    best = Similarity.between(ours, theirs)
    turn = Similarity(best.factor / best.scale)
    motion = replace(turn, shift=complex(*(theirs - turn(ours)).mean(axis=0)))
    print(f"from nothing: scale {1 / best.scale - 1:+.1%};", moda(map(motion.camera, found)))

    given = {camera.name: {"calibration": to_keys(camera)} for camera in true.rig}
    mended = calibrated(**given)
    print("the survey, mended:", moda(mended.rig, mended.footage))
    for way, degrees in {"pan": [0, 5, 0], "tilt": [5, 0, 0]}.items():
        turned = {"calibration": to_keys(true.rig[1].turned(degrees))}
        mended = calibrated(**given | {"C2": turned, "C3": given["C3"] | {"offset": 3}})
        print(f"5 degrees of {way} and 3 s late, mended:", moda(mended.rig, mended.footage))


def crossing(data):
    cameras = [{"name": f"c{n}", "frames": data / f"crossing/c{n}"} for n in range(6)]
    found = mvdet.calibrate({"cameras": cameras}, out="outputs/crossing", overwrite=True)
    print("uncertainties:", found.uncertainty, "; look at outputs/crossing/floor.png")


class _Labels:
    """As the sampler's detector, which notes the frames that it is asked for."""

    def __init__(self, boxes):
        self.boxes = boxes
        self.used = set()

    def __call__(self, view, frame):
        self.used.add(frame)
        return self.boxes[view].get(frame, Boxes()).xyxy

    def is_spent(self):
        return False


def pets(data):
    """View 5 has only its first 101 pictures, so the labelled boxes stand in, without their ids."""
    root = data / "pets2009"
    surveyed = mvdet.load_dataset("pets", root, views=[1, 5, 6]).rig
    files = [root / f"annotations/per_view/{name}.txt" for name in surveyed.names]
    labels = _Labels([read_boxes(file, True, 0) for file in files])
    clock = np.arange(PETS_FRAMES) / PETS_FPS
    sampler = Sampler([clock] * 3, clock, labels, has_rate=True)
    found = survey([Known(camera, camera) for camera in surveyed], sampler)
    refuse_if_unsound(found, "PETS")
    mended = [placed.camera for placed in found.placed.values()]
    as_they_are = [np.arange(PETS_FRAMES)] * 3
    retimed = [
        np.rint(PETS_FPS * (placed.clock(clock - found.middle) + found.middle))
        for placed in found.placed.values()
    ]
    print("the survey:", _disagreement(surveyed, as_they_are, labels))
    print("mended cameras:", _disagreement(mended, as_they_are, labels))
    print("mended cameras and clocks:", _disagreement(mended, retimed, labels))


def _disagreement(rig, numbers, labels):
    """Between one person's feet in two views, on the floor, in the frames that were not used."""
    feet = [{} for _ in rig]
    for camera, boxes, renumbered, places in zip(rig, labels.boxes, numbers, feet, strict=True):
        for frame in boxes.keys() - labels.used:
            is_whole = camera.contains(boxes[frame].xyxy.reshape(-1, 2, 2), -3).all(axis=1)
            found = boxes[frame][is_whole]
            pixels = box_feet(found.xyxy)
            for person, xy in zip(found.ids, camera.to_floor(pixels)[0], strict=True):
                places[renumbered[frame], person] = xy
    gaps = [[a[key] - b[key] for key in a.keys() & b.keys()] for a, b in combinations(feet, 2)]
    median = np.median(np.linalg.norm(np.vstack(gaps), axis=1))
    steady = ", ".join(f"{np.linalg.norm(np.median(pair, axis=0)):.2f}" for pair in gaps)
    return f"{median:.2f} m, of which steadily one way (views 1-5, 1-6, 5-6): {steady}"


GROUPS = {
    "rigs": seeded_rigs,
    "times": times,
    "terrace": terrace,
    "crossing": crossing,
    "pets": pets,
}

if __name__ == "__main__":
    logging.basicConfig(format="  %(message)s")
    logging.getLogger("mvdet.calibration").setLevel(logging.INFO)
    for group in sys.argv[2:] or GROUPS:
        print(f"== {group}", flush=True)
        GROUPS[group](Path(sys.argv[1]))
