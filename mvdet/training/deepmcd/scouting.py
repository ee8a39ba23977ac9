"""Teaching a crop model's scout, once its Psi is final."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mvdet.models.scout import Scout, coarse_boxes
from mvdet.models.trained import TrainedModel
from mvdet.scene.examples import Examples, Kind
from mvdet.training.data.patches import Inference, ScratchEmbeddings
from mvdet.training.fit import training_device
from mvdet.training.settings import Schedule
from mvdet.training.sparse import at_ratio

_SHARE_OF_PEOPLE = 0.12
"""Among the examples that are embedded for it. More free cells would only take time."""
_MOST_PEOPLE = 2000
"""To train on, and to validate on."""
_BATCH = (21, 43)
"""People and free cells, as in the head's default batch."""
_STEPS = 800
_RATE = 0.001
"""Adam's at first; it falls to 0. Longer training made the scout miss more people."""
_MISSED_SHARE = 0.05
"""Of the validation people, whose own cell it may pass over. The search climbs from a neighbour."""
_HIGHEST_CUT = -1
"""The logit from which it sends cells on, however sure it is of those people."""


def _coarse(examples: Examples) -> Examples:
    return replace(examples, boxes=coarse_boxes(examples.boxes)[0])


def train_scout(
    model: TrainedModel, split: tuple[Examples, Examples], schedule: Schedule, seed: int
) -> None:
    """Give the model a scout, from the examples that train and validate its head."""
    device = training_device(schedule)
    plain = split[0][np.isin(split[0].kind, [Kind.POSITIVE, Kind.EASY])]
    training = at_ratio(plain, _SHARE_OF_PEOPLE, _MOST_PEOPLE)
    people = split[1][split[1].positive][:_MOST_PEOPLE]
    inference = Inference(model.network, device, schedule.precision)
    embeddings = ScratchEmbeddings(inference, _coarse(training.joined([people])))
    torch.manual_seed(seed)
    scout = Scout(model.network.sampler.features).to(device)

    def logits_of(examples: Examples) -> Tensor:
        summaries = scout.summarise(embeddings[_coarse(examples)].to(device))
        offsets = torch.tensor(coarse_boxes(examples.boxes)[1], device=device)
        logits: Tensor = scout(summaries, offsets, torch.tensor(examples.visible, device=device))
        return logits

    pools = np.flatnonzero(training.positive), np.flatnonzero(~training.positive)
    target = torch.tensor(np.repeat([1, 0], _BATCH), dtype=torch.float32, device=device)
    steps = min(_STEPS, schedule.epochs * (schedule.steps_per_epoch or _STEPS))
    optimizer = torch.optim.Adam(scout.parameters(), _RATE, fused=True)
    falling = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    rng = np.random.default_rng(seed)
    for _ in range(steps):
        rows = np.concatenate([rng.choice(*draw) for draw in zip(pools, _BATCH, strict=True)])
        loss = functional.binary_cross_entropy_with_logits(logits_of(training[rows]), target)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        falling.step()

    scout.requires_grad_(False)
    logits = torch.cat([logits_of(people[row : row + 1]) for row in range(len(people))])
    scout.head.out.bias[1] -= min(float(logits.quantile(_MISSED_SHARE)), _HIGHEST_CUT)
    model.network.scout = scout.cpu()
