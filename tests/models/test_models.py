from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torchvision
from helpers import defaults
from sklearn.ensemble import RandomForestClassifier
from torch.nn import functional

from mvdet import Detector, InputError
from mvdet.backends.hardware import _ReluPool, for_inference
from mvdet.geometry.cylinders import Cylinders
from mvdet.geometry.rig import Rig
from mvdet.models import gather
from mvdet.models.backbones import build_trunk
from mvdet.models.forest import ForestHead
from mvdet.models.network import Network
from mvdet.models.queries import Queries
from mvdet.models.spec import ModelSpec
from mvdet.models.taps import SPAN
from mvdet.models.trained import TrainedModel
from mvdet.scene import Site


def spec(*arguments):
    return ModelSpec.parse(defaults("train", *arguments)["model"])


def inputs():
    rng = np.random.default_rng(0)
    corner = rng.uniform(5, 26, (20, 2, 2))
    boxes = np.concatenate([corner, corner + np.array([10, 25])], axis=-1)
    boxes[::3, 1] = np.nan
    images = torch.from_numpy(rng.integers(0, 256, (2, 64, 80, 3), dtype=np.uint8))
    return images, Queries.of(Cylinders.from_boxes(boxes), np.arange(2))


@pytest.mark.parametrize(
    ("depth", "shape"),
    [(11, (256, 28, 15)), (15, (512, 14, 7)), (20, (832, 7, 4)), (23, (1024, 1, 1))],
)
def test_googlenet_depths(depth, shape):
    chosen = spec(f"model.depth={depth}")
    assert chosen.crop.output == (124, 224)
    assert build_trunk(chosen, None).shapes(124, 224) == [shape]


@pytest.mark.parametrize(
    ("name", "depth", "make"),
    [
        ("googlenet", 11, lambda: torchvision.models.GoogLeNet(init_weights=False)),
        ("alexnet", 13, torchvision.models.AlexNet),
        ("resnet18", 2, lambda: timm.create_model("resnet18")),
        ("convnext_atto", 2, lambda: timm.create_model("convnext_atto")),
    ],
)
def test_local_weights_load_and_wrong_ones_are_refused(name, depth, make):
    network, chosen = make(), spec(f"model.backbone={name}", f"model.depth={depth}")
    torch.save(network.state_dict(), "right.pth")
    assert torch.equal(
        next(build_trunk(chosen, "right.pth").parameters()), next(network.parameters())
    )
    torch.save({"other": torch.ones(1)}, "wrong.pth")
    with pytest.raises(InputError, match=r"wrong\.pth"):
        build_trunk(chosen, "wrong.pth")


def test_a_failed_download_never_falls_back_to_random_weights(monkeypatch):
    def offline(*args, **kwargs):
        raise OSError

    monkeypatch.setattr("torchvision.models._api.load_state_dict_from_url", offline)
    with pytest.raises(InputError, match="weights=FILE"):
        build_trunk(spec(), "pretrained")


def test_map_sampler_is_bilinear_sampling_up_the_axis():
    sampler, (_, queries) = Network(spec("model=fast"), 2).sampler, inputs()
    count, width = sampler.layout.samples, sampler.features
    maps = torch.randn(2, 8, 10, count, width, requires_grad=True)
    taps = sampler.plan(queries, (80, 64))
    ours = gather.gather(maps.view(-1, width), taps).view(20, 2, width)
    expected = 0
    for level, share in enumerate(torch.linspace(*SPAN, count)):
        points = torch.lerp(queries.foot, queries.head, share).transpose(0, 1)[:, None] / 8
        places = 2 * points / torch.tensor([9, 7]) - 1
        sampled = functional.grid_sample(
            maps[..., level, :].permute(0, 3, 1, 2), places, align_corners=True
        )
        expected = expected + sampled[:, :, 0].permute(2, 0, 1) * queries.visible[..., None]
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(
        gather._portable(maps.view(-1, width), taps).view_as(ours), ours, atol=1e-4, rtol=0
    )
    gradients = [torch.autograd.grad(result.square().sum(), maps)[0] for result in (ours, expected)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    "model", [["model=fast"], ["model=fast", "model.head=concat"], ["model.crop.size=48"]]
)
def test_blind_views_are_zeros_and_a_saved_model_answers_alike(model):
    network, (images, queries) = Network(spec(*model), 2).eval(), inputs()
    with torch.no_grad():
        embeddings = network.sampler(images, queries)
        assert (embeddings.abs().sum(dim=-1) > 0).tolist() == queries.visible.tolist()
        TrainedModel(network, cameras=["a", "b"], threshold=0.3).save(Path("model.ckpt"))
        randomness = torch.get_rng_state()
        loaded = TrainedModel.load(Path("model.ckpt"))
        assert torch.equal(torch.get_rng_state(), randomness)
        folded = for_inference(loaded.network, torch.device("cpu"), "fp32")
        torch.testing.assert_close(
            folded(images, queries), network(images, queries), atol=1e-4, rtol=1e-3
        )
    assert (loaded.spec, loaded.threshold) == (network.spec, 0.3)


def test_the_concatenating_head_matches_cameras_by_name(world, site):
    model = TrainedModel(
        Network(spec("model=fast", "model.head=concat"), 4).eval(), cameras=world.rig.names
    )
    images = site.images(0)
    forward = Detector(model, Site(world.rig, world.grid))(images).occupancy
    backward = Detector(model, Site(Rig(world.rig[::-1]), world.grid))(images[::-1]).occupancy
    np.testing.assert_array_equal(forward, backward)
    with pytest.raises(InputError, match="needs the cameras C1, C2, C3, C4"):
        Detector(model, Site(Rig(world.rig[:3]), world.grid))


def test_a_forest_is_stored_as_tensors_and_equals_scikit_learn():
    features = np.random.default_rng(0).normal(size=(300, 2, 5)).astype(np.float32)
    occupied = features[:, 0, 0] * features[:, 1, 3] > 0
    fitted, loaded = ForestHead(7), ForestHead(7)
    fitted.fit(features[:200], occupied[:200], seed=1)
    loaded.load_state_dict(fitted.state_dict())
    reference = RandomForestClassifier(7, random_state=1).fit(
        features[:200].reshape(200, -1), occupied[:200]
    )
    ours = loaded(torch.from_numpy(features[200:]), None)[0].sigmoid()
    np.testing.assert_allclose(
        ours, reference.predict_proba(features[200:].reshape(100, -1))[:, 1], atol=1e-5
    )


@pytest.mark.parametrize("size", [(8, 12), (7, 9), (1, 2)])
def test_pooling_as_integers_is_exact(size):
    maps = torch.randn(2, 5, *size).bfloat16().to(memory_format=torch.channels_last)
    assert torch.equal(_ReluPool()(maps), functional.max_pool2d(maps.relu(), 3, 2, 1))


SQUARE = "model.crop.size=224", "model.crop.narrow=0"


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("mambaout_femto", (96, 28, 28)),
        ("swin_tiny_patch4_window7_224", (192, 28, 28)),
        ("vit_tiny_patch16_224", (192, 14, 14)),
    ],
)
def test_timm_models_of_other_layouts(name, shape):
    trunk = build_trunk(spec(f"model.backbone={name}", "model.depth=1", *SQUARE), None)
    assert trunk.shapes(224, 224)[-1] == shape


@pytest.mark.parametrize("model", ["fast", "deepmcd"])
def test_a_backbone_of_one_size_is_refused_at_another(model):
    with pytest.raises(InputError, match=SQUARE[0]):
        build_trunk(spec(f"model={model}", "model.backbone=vit_tiny_patch16_224"), None)
