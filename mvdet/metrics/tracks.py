"""IDF1, MOTA and HOTA on the floor, computed by TrackEval."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial.distance import cdist

from mvdet.detections import Array, Detections, Labels
from mvdet.errors import InputError


def _visits(frames: Iterable[Detections]) -> list[Array]:
    """Identities from 0. Someone who is absent from a frame returns as a new identity."""
    present: dict[int, int] = {}
    result, count = [], 0
    for people in frames:
        ids = np.asarray([] if people.ids is None else people.ids).tolist()
        arrivals = [identity for identity in ids if identity not in present]
        known = present | {identity: count + n for n, identity in enumerate(arrivals)}
        present, count = {identity: known[identity] for identity in ids}, count + len(arrivals)
        result.append(np.array([present[identity] for identity in ids], int))
    return result


def score_tracks(found: Labels, truth: Labels, radius: float) -> dict[str, float]:
    """Over the labelled frames that carry identities; nothing if either side has none."""
    frames = [n for n in sorted(truth) if truth[n].ids is not None]
    tracked = [found.get(n, Detections.certain([], [])) for n in frames]
    if not frames or not found or any(people.ids is None for people in tracked):
        return {}
    try:
        from trackeval.metrics import CLEAR, HOTA, Identity
    except ImportError:
        raise InputError('scoring tracks needs TrackEval: pip install ".[tracking]"') from None
    true_ids = _visits(truth[n] for n in frames)
    names = np.unique(np.concatenate([np.asarray(people.ids) for people in tracked]))
    everyone = np.concatenate(true_ids)
    data = {
        "num_timesteps": len(frames),
        "gt_ids": true_ids,
        "tracker_ids": [np.searchsorted(names, np.asarray(people.ids)) for people in tracked],
        "num_gt_ids": len(np.unique(everyone)),
        "num_tracker_ids": len(names),
        "num_gt_dets": len(everyone),
        "num_tracker_dets": sum(map(len, tracked)),
        # The library matches from a similarity of 0.5, which is the radius here.
        "similarity_scores": [
            np.maximum(0, 1 - cdist(truth[n].xy, people.xy) / (2 * radius))
            for n, people in zip(frames, tracked, strict=True)
        ],
    }
    clear = CLEAR({"PRINT_CONFIG": False}).eval_sequence(data)
    return {
        "idf1": 100 * float(Identity({"PRINT_CONFIG": False}).eval_sequence(data)["IDF1"]),
        "mota": 100 * float(clear["MOTA"]),
        "hota": 100 * float(HOTA().eval_sequence(data)["HOTA"].mean()),
        "id_switches": int(clear["IDSW"]),
        "tracked_frames": len(frames),
        "track_radius": radius,
    }
