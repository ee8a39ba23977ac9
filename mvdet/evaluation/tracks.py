"""IDF1, MOTA and HOTA on the floor, by TrackEval's definitions.

Its own IDF1 and HOTA keep a table of all pairs of identities. Here only pairs that meet are kept.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array, eye_array, hstack
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial.distance import cdist

from mvdet.detections import Array, Detections, Labels
from mvdet.errors import InputError

_MATCH = 0.5
"""The similarity from which IDF1 and MOTA match. It is reached at the radius."""
_HOTA_LEVELS = np.arange(0.05, 0.99, 0.05)
_EPSILON = np.finfo(float).eps


def _visits(frames: Iterable[Detections]) -> list[Array]:
    """Identities from 0. Someone who is absent from a frame returns as a new identity."""
    present: dict[int, int] = {}
    result = []
    count = 0
    for people in frames:
        ids = np.asarray([] if people.ids is None else people.ids).tolist()
        arrivals = [identity for identity in ids if identity not in present]
        known = present | {identity: count + n for n, identity in enumerate(arrivals)}
        present = {identity: known[identity] for identity in ids}
        count = count + len(arrivals)
        result.append(np.array([present[identity] for identity in ids], int))
    return result


@dataclass(frozen=True)
class _Tracks:
    """Per frame: identities counted from 0 on both sides, and (true, found) similarities."""

    true_ids: list[Array]
    found_ids: list[Array]
    similarities: list[Array]

    def __iter__(self) -> Iterator[tuple[Array, Array, Array]]:
        return zip(self.true_ids, self.found_ids, self.similarities, strict=True)

    def lengths(self) -> tuple[Array, Array]:
        """The frames in which each true identity appears, and each found one."""
        true, found = (np.bincount(np.concatenate(ids)) for ids in (self.true_ids, self.found_ids))
        return true, found

    def summed(self, weights: Iterable[Array]) -> coo_array:
        """(true, found) identities: the sum of each frame's weights."""
        entries = []
        for (true, found, _), weight in zip(self, weights, strict=True):
            rows, columns = np.nonzero(weight)
            entries.append((weight[rows, columns].astype(float), true[rows], found[columns]))
        values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        total = coo_array((values, (rows, columns)), shape=tuple(map(len, self.lengths())))
        total.sum_duplicates()
        return total


def _idf1(tracks: _Tracks) -> float:
    together = tracks.summed(similarity >= _MATCH for similarity in tracks.similarities)
    if not together.nnz:
        return 0.0
    # Each true identity has a stand-in, worth next to nothing, so that all can be matched.
    stand_ins = 1e-9 * eye_array(together.shape[0])
    gains = hstack([together, stand_ins], format="csr")
    hits = round(gains[min_weight_full_bipartite_matching(gains, maximize=True)].sum())
    return float(2 * hits / sum(map(np.sum, tracks.lengths())))


def _hota(tracks: _Tracks) -> float:
    true_lengths, found_lengths = tracks.lengths()

    def jaccard(shared: Array, true: Array, found: Array) -> Array:
        return shared / (true_lengths[true] + found_lengths[found] - shared)

    shares = (
        similarity
        / np.maximum(similarity.sum(0) + similarity.sum(1)[:, None] - similarity, _EPSILON)
        for similarity in tracks.similarities
    )
    alignment = tracks.summed(shares)
    if not alignment.nnz:
        return 0.0
    alignment.data = jaccard(alignment.data, *alignment.coords)
    alignment = alignment.tocsr()
    matches = []
    for true, found, similarity in tracks:
        near = np.nonzero(similarity)
        gain = np.zeros(similarity.shape)
        if len(near[0]):
            gain[near] = alignment[true[near[0]], found[near[1]]] * similarity[near]
        rows, columns = linear_sum_assignment(gain, maximize=True)
        matches.append((true[rows], found[columns], similarity[rows, columns]))
    true, found, closeness = map(np.concatenate, zip(*matches, strict=True))
    pairs = true * len(found_lengths) + found
    detections = true_lengths.sum() + found_lengths.sum()
    scores = []
    for level in _HOTA_LEVELS:
        matched, hits = np.unique(pairs[closeness >= level - _EPSILON], return_counts=True)
        association = hits @ jaccard(hits, *np.divmod(matched, len(found_lengths)))
        scores.append(np.sqrt(association / (detections - hits.sum())))
    return float(np.mean(scores))


def _clear(tracks: _Tracks) -> dict[str, float]:
    try:
        from trackeval.metrics import CLEAR
    except ImportError:
        raise InputError('scoring tracks needs TrackEval: pip install ".[tracking]"') from None
    true_lengths, found_lengths = tracks.lengths()
    data = {
        "num_timesteps": len(tracks.true_ids),
        "gt_ids": tracks.true_ids,
        "tracker_ids": tracks.found_ids,
        "num_gt_ids": len(true_lengths),
        "num_gt_dets": true_lengths.sum(),
        "num_tracker_dets": found_lengths.sum(),
        "similarity_scores": tracks.similarities,
    }
    return dict(CLEAR({"PRINT_CONFIG": False, "THRESHOLD": _MATCH}).eval_sequence(data))


def identified(found: Labels, truth: Labels) -> tuple[list[Detections], list[Detections]]:
    """Both sides in the labelled frames that carry identities, as `score_tracks` takes them."""
    frames = [n for n in sorted(truth) if truth[n].ids is not None]
    visits = _visits(truth[n] for n in frames)
    return (
        [found.get(n, Detections.certain([], [])) for n in frames],
        [replace(truth[n], ids=ids) for n, ids in zip(frames, visits, strict=True)],
    )


def score_tracks(found: Labels, truth: Labels, radius: float) -> dict[str, float]:
    """Over the labelled frames that carry identities; nothing if either side has none."""
    tracked, labelled = identified(found, truth)
    if not labelled or not found or any(people.ids is None for people in tracked):
        return {}
    for side, source in (("labels", truth), ("detections", found)):
        for frame, people in source.items():
            if people.ids is not None and len(np.unique(people.ids)) < len(people):
                raise InputError(f"the {side} give two people in frame {frame} the same id")
    names = np.unique(np.concatenate([np.asarray(people.ids) for people in tracked]))
    tracks = _Tracks(
        [np.asarray(people.ids) for people in labelled],
        [np.searchsorted(names, np.asarray(people.ids)) for people in tracked],
        [
            np.maximum(0, 1 - (1 - _MATCH) * cdist(true.xy, people.xy) / radius)
            for true, people in zip(labelled, tracked, strict=True)
        ],
    )
    clear = _clear(tracks)
    return {
        "idf1": 100 * _idf1(tracks),
        "mota": 100 * float(clear["MOTA"]),
        "hota": 100 * _hota(tracks),
        "id_switches": int(clear["IDSW"]),
        "tracked_frames": len(labelled),
        "track_radius": radius,
    }
