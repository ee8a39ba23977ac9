from pathlib import Path

import pytest
import torch
from helpers import defaults

from mvdet.detections import Detections
from mvdet.formats.checkpoint import write_checkpoint
from mvdet.models.backbones import build_trunk
from mvdet.models.network import Network
from mvdet.models.spec import ModelSpec
from mvdet.models.trained import TrainedModel
from mvdet.training.settings import Schedule
from mvdet.training.start import as_wide_as_before, start_model, wide_if_few


def spec(*arguments):
    return ModelSpec.parse(defaults("train", "experiment=scene", *arguments)["model"])


def widths(trunk):
    return [shape[0] for shape in trunk.shapes(64, 64)]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], [96, 128]),
        (["model.depth=2"], [32, 96]),
        (["model.depth=4"], [128, 512]),
        (["model.widths=[16,999,64]"], [128, 64]),
        (["model.blocks=2"], [128, 256]),
        (["model.backbone=resnet50"], [512, 1024]),
    ],
)
def test_only_a_plain_resnet_of_single_blocks_is_narrowed(arguments, expected):
    assert widths(build_trunk(spec(*arguments), None)) == expected


def test_the_narrow_trunk_tells_more_of_the_whole_one_than_a_random_one_does(site):
    pictures = torch.stack([torch.from_numpy(i) for n in (0, 50) for i in site.images(n)])

    @torch.no_grad()
    def features(trunk):
        rows = trunk.train()(trunk.normalise(pictures))[0].permute(0, 2, 3, 1).flatten(0, 2)
        return (rows - rows.mean(dim=0)).double()

    whole = features(build_trunk(spec("model.widths=null"), "pretrained"))

    def unexplained(weights):
        own = features(build_trunk(spec(), weights))
        return (whole - own @ (own.pinverse() @ whole)).square().sum() / whole.square().sum()

    assert unexplained("pretrained") < 0.7 * unexplained(None)


def test_a_wide_model_is_fine_tuned_and_resumed_as_it_is():
    wide = TrainedModel(Network(spec("model.widths=null"), 1), cameras=["a"])
    started = start_model(spec(), ["a"], "pretrained", wide, Schedule(), seed=0)
    assert widths(started.network.sampler.trunk) == [128, 256] and started.spec == wide.spec
    assert as_wide_as_before(spec(), Path("last.ckpt")) == spec()
    write_checkpoint(Path("last.ckpt"), wide.describe())
    assert as_wide_as_before(spec(), Path("last.ckpt")) == wide.spec


def test_few_labelled_people_keep_all_channels():
    two = Detections.certain([[0, 0], [1, 1]])
    assert wide_if_few(spec(), dict.fromkeys(range(50), two)).widths is None
    assert wide_if_few(spec(), dict.fromkeys(range(500), two)) == spec()
