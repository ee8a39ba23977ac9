import copy
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mvdet.formats.yaml_editing import rewritten
from mvdet.formats.yaml_text import parse_documents

TYPED = """\
# The shop
fps:   25      # as it was set

cameras:
- name: 01     # by the door
  frames: "rtsp://u:p#1@host/a"
  ignore:
    # the mirror
    - [[0, 0], [9, 0], [9, 9]]   # to the left
- {name: no, frames: b.mp4}  # at the back
zones:
    till: [[0, 0], [2, 0], [2, 3]]   # measured
    # since May
    café:
      - [0, 0]  # a corner
      - [1, 0]
      - [1, 1]

# Doors
lines:
"""
SHARED = """\
cameras:
  - &first {name: a, ignore: &mirror [[1, 2]]}  # one
  - <<: *first
    name: b  # two
    points: *mirror
"""


def content_of(text):
    return parse_documents(text)[0]


def test_only_the_changed_lines_change():
    content = content_of(TYPED)
    content["zones"]["queue: 1"] = [[0.5, 1.0], [2, 2], [3, 1]]
    content["cameras"][0]["height"] = 3.2
    content["lines"] = {"door": {"ends": [[0, 0], [1, 1]], "left": "in"}}
    assert rewritten(TYPED, content) == (
        TYPED.replace("# to the left\n", "# to the left\n  height: 3.2\n")
        .replace("[1, 1]\n", "[1, 1]\n    'queue: 1': [[0.5, 1], [2, 2], [3, 1]]\n")
        .replace("lines:\n", "lines:\n  door: {ends: [[0, 0], [1, 1]], left: in}\n")
    )


def test_an_item_that_grows_long_gets_a_line_for_each_key():
    content = content_of(TYPED)
    content["cameras"][1]["calibration"] = {"K": [1 / 3] * 9}
    assert "- name: no\n  frames: b.mp4\n  calibration:\n    K: [0.33" in rewritten(TYPED, content)


def mappings(value):
    found = [value] if isinstance(value, dict) else []
    children = value.values() if found else value if isinstance(value, list) else []
    return found + [mapping for child in children for mapping in mappings(child)]


WORDS = st.sampled_from(["a", "null", "x: y", "#1", "two\nlines", "- 1", "北门", "<<", "[", "*a"])
VALUES = WORDS | st.lists(WORDS, max_size=2) | st.dictionaries(WORDS, WORDS, max_size=2)


@settings(max_examples=80)
@pytest.mark.parametrize("text", [TYPED, SHARED, '{"fps": 25, # json\n "zones": {}}'])
@given(st.data())
def test_any_change_reads_back_and_keeps_every_comment(text, data):
    content = copy.deepcopy(content_of(text))
    for _ in range(3):
        mapping = data.draw(st.sampled_from(mappings(content)))
        key = data.draw(st.sampled_from([*mapping, "new"]) | WORDS)
        if key in mapping and len(content) > 1 and data.draw(st.booleans()):
            del mapping[key]
        else:
            mapping[key] = data.draw(VALUES)
    result = rewritten(text, content)
    assert content_of(result) == content
    assert all(comment in result for comment in re.findall("# .*", text))
    if text is TYPED and "two" not in result:  # Only a key of two lines has the file written anew.
        assert not result.startswith("# The shop\n# as it was set\n# by the door")
