"""Phi as decision trees: fitted by scikit-learn, kept as tensors so that no pickle is stored."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mvdet.detections import Array


class ForestHead(nn.Module):
    roots: Tensor
    branches: Tensor
    """(nodes, 2); a leaf points to itself."""
    feature: Tensor
    threshold: Tensor
    probability: Tensor

    def __init__(self, trees: int | None) -> None:
        """`trees` is the size of a random forest, or None for one plain decision tree."""
        super().__init__()
        self.trees = trees
        for name in ("roots", "branches", "feature", "threshold", "probability"):
            self.register_buffer(name, torch.empty(0))

    def fit(self, embeddings: Array, occupied: Array, seed: int) -> None:
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.tree import DecisionTreeClassifier

        inputs = embeddings.reshape(len(embeddings), -1)
        if self.trees is None:
            fitted = [DecisionTreeClassifier(random_state=seed).fit(inputs, occupied)]
        else:
            forest = RandomForestClassifier(self.trees, random_state=seed, n_jobs=-1)
            fitted = forest.fit(inputs, occupied).estimators_
        trees = [estimator.tree_ for estimator in fitted]
        roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
        branches = []
        for root, tree in zip(roots, trees, strict=True):
            pairs = np.column_stack([tree.children_left, tree.children_right])
            branches.append(root + np.where(pairs < 0, np.arange(len(pairs))[:, None], pairs))
        self.roots = torch.from_numpy(roots)
        self.branches = torch.from_numpy(np.concatenate(branches))
        self.feature = torch.from_numpy(np.concatenate([t.feature for t in trees])).clamp(min=0)
        self.threshold = torch.from_numpy(np.concatenate([t.threshold for t in trees]))
        self.probability = torch.from_numpy(np.concatenate([t.value[:, 0, 1] for t in trees]))

    def forward(self, embeddings: Tensor, visible: Tensor | None) -> tuple[Tensor, Tensor]:
        inputs = embeddings.flatten(1)
        nodes = self.roots.expand(len(inputs), -1)
        for _ in range(len(self.branches)):
            right = inputs.gather(1, self.feature[nodes]) > self.threshold[nodes]
            before = nodes
            nodes = self.branches[nodes, right.long()]
            if torch.equal(nodes, before):
                break
        return self.probability[nodes].mean(dim=1).logit(eps=1e-6).float(), inputs[:, :0]

    def top_features(self) -> list[int]:
        """The features that the first tree splits on, from the root down."""
        queue = [0]
        features = []
        for node in queue:
            if self.branches[node, 0] != node:
                features.append(int(self.feature[node]))
                queue.extend(self.branches[node].tolist())
        return features

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *args: Any) -> None:
        for name, _ in list(self.named_buffers()):  # Their sizes are known only after fitting.
            if prefix + name in state:
                setattr(self, name, torch.empty_like(state[prefix + name]))
        super()._load_from_state_dict(state, prefix, *args)
