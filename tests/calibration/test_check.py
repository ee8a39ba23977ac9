import json
from pathlib import Path

from helpers import mvdet, save_scene, terrace_scene, write_box_files

from mvdet.datasets import scene_file
from mvdet.formats.calibration.keys import to_keys


def check(content, *arguments, code):
    mvdet(
        "check",
        f"data.path={save_scene(content)}",
        "out=out",
        "overwrite=true",
        *arguments,
        code=code,
    )
    return json.loads(Path("out/check.json").read_text())


def check_finds_the_odd_camera(content, late, *arguments):
    rig = scene_file.read(save_scene(content)).rig
    report = check(content, *arguments, code=0)
    assert [camera["height"] for camera in report["cameras"]] == [
        round(c.centre[2], 3) for c in rig
    ]
    assert all(camera["disagreement"]["people"] > 50 for camera in report["cameras"])
    true = content["cameras"][1]
    content["cameras"][1] = true | {"units": "m", "calibration": to_keys(rig[1].turned([0, 2, 0]))}
    (fault,) = check(content, *arguments, code=1)["faults"]
    assert "'C2' seems turned by" in fault
    content["cameras"][1] = true | {"offset": late}
    (fault,) = check(content, *arguments, code=1)["faults"]
    assert f"'C2' shows things {late:.1f} seconds later" in fault
    assert "turned" not in fault and "mvdet calibrate" in fault


def test_check_on_rendered_boxes(world, site):
    check_finds_the_odd_camera(
        site.content(), 5, f"detector.files={write_box_files(world, Path('boxes'), range(100))}"
    )
    assert {"floor.png", "coverage.png", "C4.jpg"} <= {path.name for path in Path("out").rglob("*")}


def test_check_on_terrace(data):
    check_finds_the_odd_camera(
        terrace_scene(data), 1, "detector.cache=cache", "start=2525", "bursts=2"
    )


def test_check_reports_a_refusal_as_a_fault(site):
    assert "units: m`" in check(site.content() | {"units": "mm"}, code=1)["faults"][0]


def test_check_does_not_pass_what_it_could_not_compare(world, site):
    folder = write_box_files(world, Path("boxes"), range(100))
    elsewhere = site.content() | {"area": {"x": [0, 1.5], "y": [0, 1.5]}}
    assert "outside the area" in check(elsewhere, "detector.files=boxes", code=1)["faults"][0]
    content = site.content()
    content["cameras"] = content["cameras"][:2]
    # Each box stands too far away for the other camera to show it.
    for name, pace in (("C1", 7), ("C2", 11)):
        lines = (
            f"{n},-1,{x + n * n * pace % 31},4,3,9,1\n" for n in range(1, 101) for x in (1, 260)
        )
        (folder / f"{name}.txt").write_text("".join(lines))
    assert "none could be compared" in check(content, "detector.files=boxes", code=1)["faults"][0]
    for name in ("C1", "C2"):
        (folder / f"{name}.txt").write_text("")
    report = check(content, "detector.files=boxes", code=1)
    assert not report["ok"] and not report["faults"] and "too few" in report["unverified"][0]
