"""The keys of a scene that the set-up page draws."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvdet import InputError, Scene
from mvdet.geometry.grid import FloorMask
from mvdet.geometry.polygons import distance_to_edge, in_polygon
from mvdet.scene.plan import placement_of, to_floor
from mvdet.scene.schema import Placement

ELL = [[0, 0], [6, 0], [6, 2], [3, 2], [3, 5], [0, 5]]


def test_an_area_may_be_a_polygon(site):
    found = Scene.load(site.content() | {"area": ELL}).site
    assert (found.grid.x, found.grid.y) == ((0, 6), (0, 5))
    places = np.array([[5, 1], [1, 4], [2.97, 3], [3.03, 3], [5, 4], [-1, 1]])
    assert found.contains(places).tolist() == [True] * 3 + [False] * 3


@given(st.integers(0, 999))
def test_a_polygons_mask_is_true_to_two_centimetres(seed):
    rng = np.random.default_rng(seed)
    polygon, places = rng.uniform(5e5, 5e5 + 10, (6, 2)), rng.uniform(5e5, 5e5 + 10, (300, 2))
    places = places[distance_to_edge(places, polygon) > 0.02]
    assert (FloorMask.of_polygon(polygon).contains(places) == in_polygon(places, polygon)).all()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"area": [[0, 0], [1, 1], [2, 2]]}, "area: its corners lie on one line"),
        ({"area": [[0, 0], [1, 1]]}, "at least 3"),
        ({"alerts": {"queue": {"zone": "till", "over": 4}}}, "'queue': 'till' is not one of"),
        ({"zones": {"till": [[0, 0], [1, 1], [2, 2]]}}, "'till': its corners lie on one line"),
        ({"lines": {"door": {"ends": ELL[:2], "left": "right"}}}, "door: .* different names"),
    ],
)
def test_faults_are_named(keys, cause, site):
    with pytest.raises(InputError, match=cause):
        Scene.load(site.content() | keys)


@given(st.floats(0.001, 1), st.floats(-179, 179), st.booleans())
def test_a_plans_placement_is_found_again_from_its_motion(scale, turn, mirrored):
    placement = Placement(metres_per_pixel=scale, origin=(35, 410), turn=turn, mirrored=mirrored)
    motion = to_floor(placement)
    assert motion(np.array([35, 410])) == pytest.approx([0, 0], abs=1e-9)
    assert placement_of(motion).model_dump() == placement.model_dump() | {
        "metres_per_pixel": pytest.approx(scale, rel=1e-4),
        "turn": pytest.approx(turn, abs=0.006),
    }
