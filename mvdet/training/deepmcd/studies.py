"""DeepMCD's studies of a trained model. Each gives the rows of a table, and a chart."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from mvdet.detections import Array
from mvdet.errors import InputError
from mvdet.evaluation.classification import classification_scores
from mvdet.evaluation.clear import Counts, count_ground
from mvdet.evaluation.scoring import scored_frames
from mvdet.footage.selection import spread
from mvdet.models.forest import ForestHead
from mvdet.models.trained import TrainedModel
from mvdet.pipeline.detector import Detector
from mvdet.plots.charts import bar_chart, line_chart
from mvdet.scene import Scene
from mvdet.training.data.patches import Inference
from mvdet.training.fit import training_device
from mvdet.training.multiview import hardened, scene_examples, train_multiview, with_test_split
from mvdet.training.scoring import score_frames
from mvdet.training.settings import StudySettings
from mvdet.training.sparse import at_ratio

Rows: TypeAlias = list[dict[str, Any]]
_FIGURES = ("moda", "modp", "precision", "recall")


@dataclass(frozen=True)
class Study:
    model: TrainedModel
    scene: Scene
    recipe: StudySettings
    out: Path

    def embedded(self, test: bool) -> tuple[Array, Array]:
        """(N, V, Q) embeddings of the training or the test examples, and which are occupied."""
        sampling = self.recipe.sampling
        trainer = self.recipe.trainer
        examples = scene_examples(with_test_split(self.scene), self.model.spec, sampling, test)
        if test and self.scene.unscored and not len(examples):
            raise InputError("the model was trained on all the test examples; add score_seen=true")
        examples = at_ratio(hardened(examples, sampling), sampling.positive_ratio)
        inference = Inference(self.model.network, training_device(trainer), trainer.precision)
        return inference.embeddings(examples), examples.positive

    def score(self, model: TrainedModel, scene: Scene) -> dict[str, float]:
        trainer = self.recipe.trainer
        scores = score_frames(
            model, scene, training_device(trainer), trainer.precision, self.recipe.test_frames
        )
        return {
            key: scores[key] for name in _FIGURES for key in (name, f"box_{name}") if key in scores
        }


def views(study: Study) -> tuple[Rows, Figure]:
    """Figure 9: a random forest on each subset of the views."""
    (training, occupied) = study.embedded(False)
    (test, truth) = study.embedded(True)
    names = study.scene.rig.names
    rows = []
    curves = {}
    for size in range(1, len(names) + 1):
        for subset in combinations(range(len(names)), size):
            forest = ForestHead(study.model.spec.trees)
            forest.fit(training[:, subset], occupied, study.recipe.seed)
            logits = forest(torch.from_numpy(test[:, subset]), None)[0].numpy()
            label = " + ".join(names[view] for view in subset)
            rows.append(
                {"views": label, "count": size}
                | classification_scores(logits, truth)
                | {"examples": len(truth)}
            )
            curves[label] = roc_curve(truth, logits)[:2]
    return rows, line_chart(curves, "False positive rate", "True positive rate")


def tree(study: Study) -> tuple[Rows, Figure]:
    """Figure 10: from which views one tree takes the features nearest its root."""
    embeddings, occupied = study.embedded(False)
    head = ForestHead(None)
    names = study.scene.rig.names
    head.fit(embeddings, occupied, study.recipe.seed)
    sources = np.array(head.top_features(), int) // embeddings.shape[2]
    tops = sorted({min(top, len(sources)) for top in (50, 100, 150)})
    counts = {top: np.bincount(sources[:top], minlength=len(names)).tolist() for top in tops}
    rows = [{"top_nodes": top} | dict(zip(names, row, strict=True)) for top, row in counts.items()]
    return rows, bar_chart({f"top {top}": row for top, row in counts.items()}, names, "Features")


def nms(study: Study) -> tuple[Rows, Figure]:
    """Figure 8: the metrics against the threshold of the model's own kind of NMS."""
    scene = with_test_split(study.scene)
    spec = study.model.spec.nms
    trainer = study.recipe.trainer
    detector = Detector(
        study.model,
        scene.site,
        None,
        str(training_device(trainer)),
        trainer.precision,
        other_site=True,
    )
    key = "overlap" if spec.kind == "rectangles" else "radius"
    totals = dict.fromkeys((step / 10 for step in range(1, 10)), Counts())
    for shot in scene.footage.shots(spread(scored_frames(scene), study.recipe.test_frames)):
        logits = detector.backend(shot.images)
        for value in totals:
            found = detector.geometry.decode(
                logits, detector.threshold, spec.model_copy(update={key: value})
            )
            totals[value] += count_ground(found, scene.labels[shot.number])
    rows = [{key: value} | counts.summary() for value, counts in totals.items()]
    curves = {name: (list(totals), [row[name] for row in rows]) for name in _FIGURES}
    return rows, line_chart(curves, f"NMS {key}", "Percent", (0, 100))


def folds(study: Study) -> tuple[Rows, Figure]:
    """Table II: the model as it is, then fine-tuned with each stretch of time held out."""
    model = study.model
    scene = replace(study.scene, test_frames=None)
    if model.spec.head != "pooled":
        if len(model.cameras) != len(scene.rig):
            raise InputError(
                f"the model's head takes {len(model.cameras)} views, and the scene has "
                f"{len(scene.rig)}; choose as many with data.views"
            )
        model = replace(model, cameras=scene.rig.names)  # On a new rig, views pair up in order.
    frames = sorted(filter(scene.is_scored, scene.labels))
    if len(frames) < 2 * study.recipe.folds:
        new = " that are new to the model" if scene.unscored else ""
        raise InputError(
            f"{len(frames)} labelled frames{new} are too few for folds={study.recipe.folds}"
        )
    untuned = study.score(model, scene)
    tuned = []
    for fold, stretch in enumerate(np.array_split(frames, study.recipe.folds)):
        split = replace(scene, test_frames=range(stretch[0], stretch[-1] + 1))
        folder = study.out / f"fold-{fold + 1}"
        tuned.append(study.score(train_multiview(split, study.recipe, model, folder)[0], split))
        (folder / "last.ckpt").unlink(missing_ok=True)
    table = np.array([list(scores.values()) for scores in tuned])
    mean = table.mean(axis=0).tolist()
    deviation = table.std(axis=0, ddof=1).tolist()
    named = {"not fine-tuned": list(untuned.values()), "fine-tuned, mean": mean}
    lines = (
        named
        | {"fine-tuned, deviation": deviation}
        | {f"fold {n + 1}": row for n, row in enumerate(table.tolist())}
    )
    rows = [
        {"model": name} | dict(zip(untuned, values, strict=True)) for name, values in lines.items()
    ]
    return rows, bar_chart(named, list(untuned), "Percent")


STUDIES: dict[str, Callable[[Study], tuple[Rows, Figure]]] = {
    study.__name__: study for study in (views, tree, nms, folds)
}
