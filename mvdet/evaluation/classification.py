"""Accuracy and ROC over sparse examples."""

from mvdet.detections import Array


def classification_scores(logits: Array, occupied: Array) -> dict[str, float]:
    from sklearn.metrics import roc_auc_score

    scores = {"accuracy": 100 * float(((logits > 0) == occupied).mean())}
    if 0 < occupied.sum() < len(occupied):
        scores["auc"] = 100 * float(roc_auc_score(occupied, logits))
    return scores
