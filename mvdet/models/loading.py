"""Opening the file that `checkpoint=` names."""

import os
from pathlib import Path

from mvdet.models.card import ModelCard
from mvdet.models.exported import ExportedModel


def load_model(checkpoint: str | os.PathLike[str]) -> ModelCard:
    """Importing torch takes seconds, and an exported model never needs it."""
    path = Path(checkpoint).expanduser()
    if path.suffix.lower() == ".onnx":
        return ExportedModel.load(path)
    from mvdet.models.trained import TrainedModel

    return TrainedModel.load(path)
