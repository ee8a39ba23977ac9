import contextlib
import json
import struct
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvdet import InputError
from mvdet.detections import Detections
from mvdet.formats.boxes import read_boxes
from mvdet.formats.calibration import read_calibration
from mvdet.formats.files import atomic
from mvdet.formats.images import read_image
from mvdet.formats.positions import read_positions, write_labels
from mvdet.formats.seq import SeqFile
from mvdet.formats.tables import format_rows
from mvdet.formats.vbb import read_vbb
from mvdet.scene.schema import SceneFile
from mvdet.training.deepmcd.miniatures import write_seq


def saved(text, name="labels.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Path(name)


@pytest.mark.parametrize(
    "text",
    [
        "frame,x,y\n1,1.5,-2\n2,,\n",
        "\ufeffframe,x,y\r\n1,1.5,-2\r\n2,,\r\n",
        "frame;x;y\n1;1,5;-2\n2;;\n",
        'frame,x,y\n1,"1,5",-2\n2\n',
        "Y\t Frame\tX\tnote\n-2\t1\t1.5\tok\n\t2\t\t\n",
        "My labels, day 1\n\nframe,x,y,,\n\n1.0,1.5,-2,,\n,,\n2,,\n",
        "sep=;\nframe;x;y\n2;;\n1;1.5;\N{MINUS SIGN}2\n",
        "# frame x y\n1   1.5e0  -2\n# checked by 2 of us\n2\n",
        "frame;x;y;note\r\n1;1,5;-2;Müller\r\n2;;\r\n".encode("cp1252"),
        "frame\tx\ty\r\n1\t1.5\t-2\r\n2\r\n".encode("utf-16"),
        "Frame No,X (m),Y (m)\r1,1.5,-2\r2\r",
        "frame #,x [cm],y_mm\n1,150,-2000\n2\n",
        'frame,x,y,note\n1,1.5,-2,"two\nlines\x0c"\n2\n',
        "tag,frame,x,y\n#1,1,1.5,-2\n#2,2,,\n",
        "id,frame,x,y\n#N/A,1,1.5,-2\n,2\n",
    ],
)
def test_labels_as_people_save_them(text):
    labels = read_positions(saved(text))
    assert {frame: people.xy.tolist() for frame, people in labels.items()} == {
        1: [[1.5, -2]],
        2: [],
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ("1,2,3\n", "no header"),
        ("frame,x,y\n1,1,5,2,5\n", "line 2 has more cells"),
        ("frame;x;y\n1.000;1;2\n", "line 2, column frame: '1.000' is ambiguous"),
        ("frame;x;y\n1;1.234;2,5\n", "decimal mark"),
        ("frame,x,y\n1,nan,2\n", "line 2, column x: 'nan' is not a number"),
        ("frame,x,y\n1.5,1,2\n", "not a whole number"),
        ("frame,x,y\n1,1,\n", "line 2: only one of x and y"),
        ("frame,x,y\n,1,1\n", "frame number is missing"),
        ("frame,x,x,y\n", "two columns"),
        ('frame,x,y,note\n0,1,2,"tall man\n0,3,4,b\n1,5,6,c\n', "line 2: a quote"),
        ('frame,x,y,note\n0,1,2,"tall\n0,3,4,b\n1,5,6,6 ft 2"\n', "line 2: a quote"),
        ("frame,x,y\n#N/A,1,2\n", "line 2, column frame"),
        ("0,1,2\nframe,x,y\n1,1,2\n", "line 1 is a row of data above the header"),
        ("frame,x (px),y (px)\n0,1,2\n", "must be in m, cm"),
        ("frame,x,y,track_id,person_id\n0,1,2,3,4\n", "two columns could be 'id'"),
    ],
)
def test_bad_labels_name_the_file_and_the_cause(text, cause):
    with pytest.raises(InputError, match=f"labels.csv: .*{cause}"):
        read_positions(saved(text))


@pytest.mark.parametrize("title", ["id", "track_id", "Person ID", "personID"])
def test_identities_under_any_usual_title_and_as_names(title):
    labels = read_positions(saved(f"frame,x,y,{title}\n0,1,1,7\n0,2,2,P1\n1,2,2,P1\n1,3,3,P2\n"))
    assert [people.ids.tolist() for people in labels.values()] == [[7, 8], [8, 9]]


@pytest.mark.parametrize(
    "text",
    [
        "1\t-1\t100,5\t50,25\t30,5\t90,5\t0,9\t-1\t-1\t-1\n",
        "frame,id,bb_left,bb_top,bb_width,bb_height,conf\n1,-1,100.5,50.25,30.5,90.5,0.9\n",
        "Camera 2, day 1\r\n\r\n1;-1;100,5;50,25;30,5;90,5;0,9;;\r\n;;;;\r\n".encode("utf-16"),
        '"1","-1","100,5","50,25","30,5","90,5","0,9"\n',
        " 1  -1 100.5 50.25 30.5 90.5 0.9\n",
    ],
)
def test_mot_files_as_people_save_them(text):
    boxes = read_boxes(saved(text, "det.txt"))[0]
    assert (boxes.xyxy.tolist(), boxes.score.tolist()) == ([[100.5, 50.25, 131, 140.75]], [0.9])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,-1,1,1,x,9,1\n2,-1,1,1,9,9,1\n", "line 1: .*'x' is none"),
        ("1,-1,1,1,9,9,1\n2,-1,1,5,1,9,9,1\n", "line 2 does not have as many"),
        ("1,-1,1,1,9,9,1\n#N/A,-1,1,1,9,9,1\n", "line 2"),
        ("1,-1,1,1,9,9,1\n2,-1,1,,9,9,1\n", "line 2"),
    ],
)
def test_no_row_of_a_mot_file_is_skipped(text, cause):
    with pytest.raises(InputError, match=f"det.txt: {cause}"):
        read_boxes(saved(text, "det.txt"))


@given(
    st.dictionaries(
        st.integers(0, 10**12), st.lists(st.tuples(*[st.floats(-1e7, 1e7)] * 2), max_size=3)
    )
)
def test_labels_survive_a_round_trip(frames):
    with tempfile.TemporaryDirectory() as folder:
        write_labels(Path(folder, "a.csv"), {n: Detections.certain(xy) for n, xy in frames.items()})
        back = read_positions(Path(folder, "a.csv"))
    assert back.keys() == frames.keys()
    for frame, xy in frames.items():
        np.testing.assert_allclose(back[frame].xy, np.reshape(xy, (-1, 2)), atol=1e-4)


@pytest.mark.parametrize("suffix", [".csv", ".txt", ".xml", ".json", ".yaml", ".toml", ".npy"])
@given(st.binary(max_size=40) | st.text('frame,xyK:[]{}<>/"1. \n-', max_size=60).map(str.encode))
def test_garbage_is_read_or_refused_by_name(suffix, content):
    with tempfile.TemporaryDirectory() as folder:
        path = saved(content, f"{folder}/input{suffix}")
        for read in (
            read_positions,
            read_boxes,
            read_calibration,
            SceneFile.read,
            SeqFile,
            lambda p: read_vbb(p, 1),
        ):
            try:
                read(path)
            except InputError as error:
                assert path.name in str(error)


def test_deep_nesting_is_refused():
    with pytest.raises(InputError, match="nested too deeply"):
        SceneFile.read(saved("[" * 5000, "scene.yaml"))


def test_yaml_as_people_type_it():
    text = "fps:\t30000/1001\t\n\t\nzones:\nunits:\ncameras:\t# mine\n"
    text += "- {name: a, calibration: a.xml}\t\n"
    scene = SceneFile.read(saved(text.encode("utf-16"), "scene.yaml"))
    assert (scene.fps, scene.zones, scene.units) == (pytest.approx(29.97, abs=1e-3), {}, "m")
    with pytest.raises(InputError, match=r"line 2: .*indent with spaces"):
        SceneFile.read(saved("cameras:\n\t- name: a\n", "scene.yaml"))


@pytest.mark.parametrize("last", ["K: *a6", "K: &k [*k]"])
def test_aliases_that_multiply_are_refused(last):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 7)]
    with pytest.raises(InputError, match="limit of 500,000 values"):
        read_calibration(saved("\n".join(["a0: &a0 [1]", *levels, last]), "a.yml"))


def test_a_huge_image_is_refused_from_its_header():
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 48000, 27000, 1, 0, 0, 0, 0))
    with pytest.raises(InputError, match=r"0\.png: .*limit of 80,000,000 pixels"):
        read_image(saved(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT\0"), "0.png"))


def test_text_stays_text_in_a_spreadsheet():
    assert (
        format_rows([["=1+1", "@x", "<b>A&B</b>", -1.5, "a,b"]])
        == "'=1+1,'@x,<b>A&B</b>,-1.5,\"a,b\"\n"
    )


def test_a_failed_write_leaves_the_old_file():
    path = saved("old")
    with contextlib.suppress(RuntimeError), atomic(path) as temporary:
        temporary.write_text("half")
        raise RuntimeError
    assert [file.read_text() for file in Path().iterdir()] == ["old"]


def test_mot_and_coco_give_the_same_boxes():
    box = {"category_id": 1, "bbox": [10, 20, 30, 40], "score": 0.8}
    car = box | {"category_id": 3}
    full = {
        "images": [{"id": 9, "file_name": "cam2_0004.jpg"}],
        "annotations": [box | {"image_id": 9}],
    }
    for path in (
        saved("5,-1,10,20,30,40,0.8,-1,-1,-1\n", "a.txt"),
        saved(json.dumps([box | {"image_id": 4}, car | {"image_id": 4}]), "b.json"),
        saved(json.dumps(full), "c.json"),
    ):
        boxes = read_boxes(path)[4]
        assert (boxes.xyxy.tolist(), boxes.score.tolist()) == ([[10, 20, 40, 60]], [0.8])


@pytest.mark.parametrize("padding", [8, 16])
def test_seq_with_either_padding(padding):
    write_seq(Path("a.seq"), [np.full((16, 24, 3), 40 * n, np.uint8) for n in range(4)], padding)
    video = SeqFile(Path("a.seq"))
    assert [video.read(n).mean() for n in video.numbers] == pytest.approx([0, 40, 80, 120], abs=1)


@pytest.mark.parametrize(
    ("name", "count", "shape"), [("peds30", 30, (480, 640, 3)), ("sample_norpix6", 6, (32, 36, 3))]
)
def test_real_seq_files_decode(data, name, count, shape):
    video = SeqFile(data / f"seq/{name}.seq")
    frames = [video.read(n) for n in video.numbers]
    assert [frame.shape for frame in frames] == [shape] * count
    assert all(frame.std() > 1 for frame in frames)


@pytest.mark.parametrize("share", [0.0005, 0.5])
@pytest.mark.parametrize(
    "name", ["seq/peds30.seq", "seq/sample_norpix6.seq", "caltech/annotations/set06/V000.vbb"]
)
def test_cut_files_are_refused(data, name, share):
    content = (data / name).read_bytes()
    path = saved(content[: int(share * len(content))], Path(name).name)
    with pytest.raises(InputError, match=path.name):
        SeqFile(path) if path.suffix == ".seq" else read_vbb(path, 1)
