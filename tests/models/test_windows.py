import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mvdet.geometry.polygons import box_iou
from mvdet.models.scout import coarse_boxes
from mvdet.models.windows import Windows, moves_onto

WINDOWS = Windows(aspect=0.4, least_height=50)


@st.composite
def people(draw):
    """One who stands wholly in a picture of 640 x 480."""
    height = draw(st.floats(50, 479))
    left = draw(st.floats(0, 640 - 0.4 * height))
    top = draw(st.floats(0, 480 - height))
    return np.array([[left, top, left + 0.4 * height, top + height]])


@given(people())
def test_some_window_is_near_everyone_and_its_move_lands_on_them(person):
    windows = WINDOWS.covering((640, 480))
    overlap = box_iou(windows, person)[:, 0]
    nearest = windows[[overlap.argmax()]]
    assert overlap.max() >= 0.2 and len(windows) < 1000
    np.testing.assert_allclose(
        WINDOWS.moved(nearest, moves_onto(nearest, person)), person, atol=1e-6
    )


def test_a_picture_lower_than_anyone_has_one_row_of_windows():
    assert len(set(WINDOWS.covering((640, 40))[:, 1])) == 1


@given(people())
def test_a_coarse_box_is_near_and_stands_for_itself(person):
    coarse, offsets = coarse_boxes(np.vstack([person, np.full(4, np.nan)]))
    assert box_iou(coarse[:1], person)[0, 0] > 0.2 and np.abs(offsets).max() <= 1
    assert np.isnan(coarse[1]).all()
    again, none = coarse_boxes(coarse[:1])
    np.testing.assert_allclose(again, coarse[:1])
    np.testing.assert_allclose(none, 0, atol=1e-6)
