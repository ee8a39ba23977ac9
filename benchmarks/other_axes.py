"""Score a model on a rig that `calibrate` found, against labels in another calibration's axes.

python benchmarks/other_axes.py SCENE_FILE CHECKPOINT LABELLED_SCENE_FILE FIRST_TEST_FRAME

The two floors are laid on each other by the cameras alone, with no label.
"""

import sys
from dataclasses import replace

import mvdet
from mvdet.calibration.carrying import floor_motion
from mvdet.evaluation.clear import score_ground
from mvdet.geometry.person import MATCH_RADIUS


def main(path: str, checkpoint: str, labelled_path: str, first: str) -> None:
    labelled = mvdet.Scene.load(labelled_path)
    pipeline = mvdet.Pipeline(mvdet.Scene.load(path), checkpoint=checkpoint, start=int(first))
    motion = floor_motion(pipeline.scene.rig, labelled.rig, labelled.site.places())
    found = {}
    for frame in pipeline:
        people = replace(frame.people, xy=motion(frame.people.xy))
        found[frame.number] = people[labelled.site.contains(people.xy)]
    truth = {number: people for number, people in labelled.labels.items() if number >= int(first)}
    for radius in (MATCH_RADIUS, 2 * MATCH_RADIUS):
        print(f"within {radius:g} m:", score_ground(found, truth, radius).summary())


if __name__ == "__main__":
    main(*sys.argv[1:])
