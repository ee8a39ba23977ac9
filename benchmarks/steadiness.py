"""How often a zone's count changes, and how far it is from the labels'.

python benchmarks/steadiness.py DATA_SET FOLDER CHECKPOINT
"""

import sys
from dataclasses import replace

import numpy as np

import mvdet
from mvdet.geometry.polygons import in_polygon


def main(name: str, folder: str, checkpoint: str) -> None:
    scene = mvdet.load_dataset(name, folder)
    corners = scene.site.grid.corners
    zone = (corners + corners.mean(axis=0)) / 2
    frames = mvdet.Pipeline(
        replace(scene, zones={"middle": zone}), checkpoint=checkpoint, track=True
    )
    rows = [
        (
            in_polygon(scene.labels[f.number].xy, zone).sum(),
            f.counts["middle"],
            f.steady_counts["middle"],
        )
        for f in frames
        if f.number in scene.labels
    ]
    columns = np.array(rows).T
    for title, counts in zip(("labels", "each frame", "steady"), columns, strict=True):
        changes = np.count_nonzero(np.diff(counts))
        error = np.abs(counts - columns[0]).mean()
        print(f"{title:10} {changes} changes in {len(counts)} frames; off by {error:.2f} people")


if __name__ == "__main__":
    main(*sys.argv[1:])
