"""Training on sparse examples, with a fixed share r of positives in each batch."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.evaluation.classification import classification_scores
from mvdet.geometry.cylinders import Cylinders
from mvdet.models.queries import Queries
from mvdet.models.trained import TrainedModel
from mvdet.scene.examples import Examples, Kind
from mvdet.training.data.patches import Inference, ScratchEmbeddings, make_inputs
from mvdet.training.settings import Sampling, Schedule
from mvdet.training.task import Batch, Verdict

_VALIDATION_POSITIVES = 500
"""The most that validate: enough to tell an accuracy to about a point."""
_CHUNK = 64
"""Examples whose stored embeddings are read at a time."""
_MINED_PER_FRAME = 2
"""The free examples that score highest. Few are ever outright wrong in a training frame."""


def _pools(examples: Examples) -> list[Array]:
    """Indices of the positives, the easy negatives, and each kind of hard one that is present."""
    pools = [np.flatnonzero(examples.kind == kind) for kind in Kind]
    return pools[:2] + [pool for pool in pools[2:] if len(pool)]


def _quotas(positives: int, negatives: int, pools: list[Array]) -> list[int]:
    """As in the paper's Table I, negatives beyond the number of positives are hard ones."""
    kinds = len(pools) - 2
    hard = max(negatives - positives, 0) if kinds else 0
    return [positives, negatives - hard, *((hard + kind) // kinds for kind in range(kinds))]


def at_ratio(examples: Examples, ratio: float, positives: int | None = None) -> Examples:
    """A fixed subset with the same make-up as a training batch, for scoring."""
    pools = _pools(examples)
    rng = np.random.default_rng(0)
    count = min(len(pools[0]), positives or len(examples))
    quotas = _quotas(count, round(count * (1 - ratio) / ratio), pools)
    chosen = [rng.permutation(pool)[:quota] for pool, quota in zip(pools, quotas, strict=True)]
    rows = np.concatenate(chosen)
    return examples[rows[np.argsort(examples.frames[rows, 0], kind="stable")]]


def positives_in_batch(schedule: Schedule, sampling: Sampling) -> int:
    size = schedule.batch_size
    return min(max(1, round(sampling.positive_ratio * size)), size - 1)


def judge_examples(results: list[tuple[float, bool]]) -> Verdict:
    """From each validation example's logit, and whether it is a person."""
    if not results:
        return Verdict({})
    logits, occupied = map(np.array, zip(*results, strict=True))
    return Verdict(classification_scores(logits, occupied) | {"examples": len(results)})


class ExampleTask:
    def __init__(
        self,
        model: TrainedModel,
        split: tuple[Examples, Examples],
        schedule: Schedule,
        sampling: Sampling,
        device: torch.device,
        seed: int,
    ) -> None:
        self.training = split[0]
        self.validation = at_ratio(split[1], sampling.positive_ratio, _VALIDATION_POSITIVES)
        self.spec = model.spec
        self.sampling = sampling
        self.seed = seed
        self.precision = schedule.precision
        self.pools = _pools(self.training)
        if not (len(self.pools[0]) and len(self.pools[1])):
            raise InputError("the training frames need both people and free places to learn from")
        size = schedule.batch_size
        positives = positives_in_batch(schedule, sampling)
        self.quotas = _quotas(positives, size - positives, self.pools)
        self.steps = schedule.steps_per_epoch or -(-len(self.pools[0]) // positives)
        self._shuffled = lru_cache(maxsize=8)(self._shuffle)
        self._mined = np.empty(0, int)
        self.embeddings = None
        frozen = not any(weight.requires_grad for weight in model.network.sampler.parameters())
        if frozen and not (sampling.input_dropout or sampling.jitter):
            used = [pool for pool, quota in zip(self.pools, self.quotas, strict=True) if quota]
            everything = self.training[np.concatenate(used)].joined([self.validation])
            self.embeddings = ScratchEmbeddings(
                Inference(model.network, device, self.precision), everything
            )

    def _shuffle(self, pool: int, lap: int) -> Array:
        return np.random.default_rng([self.seed, pool, lap]).permutation(self.pools[pool])

    def draw(self, step: int) -> Examples:
        """Each pool is dealt like a deck of cards: none returns before all have been drawn."""
        rows = []
        for pool, quota in enumerate(self.quotas):
            for position in range(step * quota, (step + 1) * quota):
                lap, place = divmod(position, len(self.pools[pool]))
                rows.append(self._shuffled(pool, lap)[place])
        return self.training[rows]

    def batch(self, step: int, with_validation: bool) -> Batch:
        examples = self.draw(step)
        if self.embeddings:
            queries = Queries.of(Cylinders.from_boxes(examples.boxes), np.zeros(1))
            inputs = self.embeddings[examples]
        else:
            rng = np.random.default_rng([self.seed, step])
            inputs, queries = make_inputs(examples, self.spec, self.sampling, rng)
        target = torch.from_numpy(examples.positive).float()
        return Batch(inputs, queries, target, torch.full_like(target, 1 / len(target)))

    @torch.no_grad()
    def _logits(self, model: TrainedModel, device: torch.device, examples: Examples) -> list[float]:
        if self.embeddings is None:
            return list(Inference(model.network, device, self.precision).logits(examples).tolist())
        logits = []
        for start in range(0, len(examples), _CHUNK):
            chunk = examples[start : start + _CHUNK]
            visible = torch.tensor(chunk.visible, device=device)
            logits += model.network.classify(self.embeddings[chunk].to(device), visible).tolist()
        return logits

    def mine(self, model: TrainedModel, device: torch.device, epoch: int) -> Array:
        """The indices of the easy negatives that the model takes most for people."""
        if not self.sampling.mined_frames:
            return np.empty(0, int)
        easy = self.pools[Kind.EASY]
        frames = self.training.frames[easy, 0]
        order = np.random.default_rng([self.seed, epoch]).permutation(np.unique(frames))
        searched = order[: self.sampling.mined_frames]
        rows = easy[np.isin(frames, searched)]
        logits = np.array(self._logits(model, device, self.training[rows]))
        return rows[np.argsort(-logits)[: _MINED_PER_FRAME * len(searched)]]

    def learn_from(self, mistakes: Array) -> None:
        """They become one more kind of hard negative."""
        self._mined = np.union1d(self._mined, mistakes)
        if len(self._mined):
            self.pools = [*_pools(self.training), self._mined]
            self.quotas = _quotas(self.quotas[0], sum(self.quotas[1:]), self.pools)
            self._shuffled.cache_clear()

    def validate(self, model: TrainedModel, device: torch.device, shard: slice) -> list[Any]:
        examples = self.validation[shard]
        logits = self._logits(model, device, examples)
        return list(zip(logits, examples.positive.tolist(), strict=True))

    def judge(self, results: list[Any]) -> Verdict:
        return judge_examples(results)
