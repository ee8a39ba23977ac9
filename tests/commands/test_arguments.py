import sys
from pathlib import Path

import pytest
from helpers import in_subprocess, mvdet, refused, rows, save_scene


@pytest.mark.parametrize("name", ["a b, c=d (é) [1]'s", "1e3", "${x}"])
def test_odd_paths(name, site, checkpoint):
    Path(name).mkdir()
    Path(name, "e=1.ckpt").write_bytes(checkpoint.read_bytes())
    scene = save_scene(site.content(), f"{name}/scene.yaml")
    mvdet(
        "detect",
        f"checkpoint={name}/e=1.ckpt",
        f"data.path={scene}",
        f"out={name}",
        "start=99",
        "report=false",
    )
    assert len(rows(Path(name, "detections.csv"))) == 4


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["detcet"], "not a command"),
        (["detect"], "data.path="),
        (["detect", "scene.yaml"], "key=value"),
        (["detect", "chekpoint=a"], "Did you mean 'checkpoint'"),
        (["detect", "step=0"], "step"),
        (["train", "experiment=terace"], "terrace"),
        (["train", "model.depth=7"], "10, 11, 12"),
        (["train", "model.backbone=alexnet", "model.depth=7"], "3, 6, 8, 10, 13"),
        (["train", "model.backbone=nonesuch"], "nonesuch"),
        (["export"], "checkpoint= is needed"),
    ],
)
def test_wrong_arguments(arguments, words):
    assert words in refused(*arguments)


def test_missing_data_says_where_to_get_it():
    message = refused("train")
    for words in ("Caltech", "EPFL-RLC", " mono.data.path=", " data.path=", "=deepmcd_demo"):
        assert words in message


def test_help_and_scoring_files_need_no_torch():
    Path("a.csv").write_text("frame,x,y\n0,1,1\n")
    script = (
        "import sys; from mvdet.commands.entry import COMMANDS, main\n"
        "for name in COMMANDS: main([name, '--help'])\n"
        "main(['--help']); main(['evaluate', 'detections=a.csv', 'labels=a.csv'])\n"
        "assert 'torch' not in sys.modules"
    )
    assert "mvdet adapt data.path=scene.yaml" in in_subprocess("-c", script, start=[sys.executable])
