"""The model that a stage starts from: pretrained weights, or those of an earlier stage."""

import logging
import math
from pathlib import Path

import torch

from mvdet.detections import Labels
from mvdet.errors import InputError
from mvdet.formats.checkpoint import read_checkpoint
from mvdet.models.box_head import BoxHead
from mvdet.models.heads import Perceptron
from mvdet.models.network import Network
from mvdet.models.spec import ModelSpec
from mvdet.models.trained import TrainedModel
from mvdet.models.windows import Windows
from mvdet.training.settings import Schedule

log = logging.getLogger(__name__)

_EVEN_ODDS_CELLS = 8192
"""Larger grids start with lower odds per cell. At even odds their first gradients are so large
that Adam, which remembers them, would barely move for the rest of a short training."""
_ENOUGH_TO_NARROW = 300
"""Labelled people, from whom a narrow backbone learns again what it has lost. With 100 it has
more false alarms, and with 1,300 it is as good as the whole one."""


def start_model(
    spec: ModelSpec,
    cameras: list[str],
    weights: str,
    init: TrainedModel | None,
    schedule: Schedule,
    seed: int,
    cells: int = 0,
    windows: Windows | None = None,
    boxes: bool = False,
) -> TrainedModel:
    """`weights` is "pretrained", "random" or a file; `init` takes its place if given.

    `cells` is the size of the grid when training on whole frames, and 0 for sparse examples.
    With `boxes`, it gets a box head.
    """
    torch.manual_seed(seed)
    if init:
        spec = spec.model_copy(update={"widths": init.spec.widths})
    first_weights = None if init or weights == "random" else weights
    network = Network(spec, len(cameras), first_weights, moves=windows is not None)
    if cells > _EVEN_ODDS_CELLS and isinstance(network.head, Perceptron):
        network.head.out.bias.data[1] -= math.log(cells / _EVEN_ODDS_CELLS)
    if boxes:
        network.box_head = BoxHead(network.sampler.features)
    if init:
        _hand_over(init, network, cameras)
    network.sampler.trunk.requires_grad_(not schedule.freeze)
    if schedule.freeze_stem and (init or first_weights):
        network.sampler.trunk.stem.requires_grad_(False)
    if network.residual is not None:
        network.residual.requires_grad_(cells > 0)
    return TrainedModel(
        network, cameras=cameras, seen=list(init.seen) if init else [], windows=windows
    )


def wide_if_few(spec: ModelSpec, labels: Labels) -> ModelSpec:
    people = sum(map(len, labels.values()))
    if not spec.widths or people >= _ENOUGH_TO_NARROW:
        return spec
    log.info("the labels hold only %d people, so the backbone keeps all its channels", people)
    return spec.model_copy(update={"widths": None})


def as_wide_as_before(spec: ModelSpec, last: Path) -> ModelSpec:
    """A training that release 0.1 began has all channels, though its settings do not say so."""
    if last.exists() and not read_checkpoint(last).get("spec", {}).get("widths"):
        return spec.model_copy(update={"widths": None})
    return spec


def _hand_over(init: TrainedModel, network: Network, cameras: list[str]) -> None:
    """Psi always comes over. Each later part comes if it has the same shape and meaning."""
    source = init.network.state_dict()

    def take(prefix: str) -> bool:
        wanted = {k: v for k, v in network.state_dict().items() if k.startswith(prefix)}
        fits = all(
            key in source and source[key].shape == value.shape for key, value in wanted.items()
        )
        if fits:
            network.load_state_dict({key: source[key] for key in wanted}, strict=False)
        return fits

    theirs = init.spec
    ours = network.spec
    if theirs.backbone != ours.backbone or not take("sampler.trunk."):
        family = "fast" if theirs.sampler == "map" else "deepmcd"
        raise InputError(
            f"init holds {theirs.backbone} to depth {theirs.depth} (model={family}), which does "
            f"not cover {ours.backbone} to depth {ours.depth}; set model= and its backbone to match"
        )
    same_views = ours.head == "pooled" or init.cameras == cameras
    whole = take("sampler.") and theirs.head == ours.head and same_views and take("head.")
    if whole:
        take("residual.")
        take("mover.")
        take("box_head.")
    log.info(
        "starting from the checkpoint's %s",
        "whole network" if whole else "backbone, with a new head",
    )
