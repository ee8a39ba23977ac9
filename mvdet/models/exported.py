"""The fast model as ONNX graphs, in the metadata of the file that `export` writes."""

import json
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from mvdet.errors import InputError
from mvdet.formats.files import reading
from mvdet.models.card import ModelCard
from mvdet.models.spec import ModelSpec
from mvdet.models.taps import MapLayout

KEY = "mvdet"
_FORMAT = 1


@dataclass(kw_only=True)
class ExportedModel(ModelCard):
    model_spec: ModelSpec
    layout: MapLayout
    graphs: dict[str, bytes] = field(repr=False)
    """encoder and head, and where the network has them, residual and box_head."""

    @property
    def spec(self) -> ModelSpec:
        return self.model_spec

    @property
    def gives_boxes(self) -> bool:
        return "box_head" in self.graphs

    def describe(self) -> dict[str, Any]:
        graphs = self.graphs | ({"int8": self.int8} if self.int8 else {})
        return self.describe_card(np.ndarray.tolist) | {
            "format": _FORMAT,
            "stride": self.layout.stride,
            "graphs": {name: b64encode(graph).decode() for name, graph in graphs.items()},
        }

    @classmethod
    def load(cls, path: Path) -> Self:
        import onnx
        from google.protobuf.message import DecodeError

        with reading(path, "a whole ONNX file from `mvdet export`", DecodeError):
            entries = onnx.load_model_from_string(path.read_bytes()).metadata_props
            metadata = {entry.key: entry.value for entry in entries}
            if KEY not in metadata and "centroid_reach" in metadata:
                raise InputError("release 0.1 exported it for your own code. Export it again")
            content = json.loads(metadata[KEY])
            if content["format"] != _FORMAT:
                raise InputError("a later release has exported it; upgrade mvdet")
            spec = ModelSpec.parse(content["spec"])
            graphs = {name: b64decode(text) for name, text in content["graphs"].items()}
            return cls(
                model_spec=spec,
                layout=MapLayout(int(content["stride"]), spec.samples),
                int8=graphs.pop("int8", None),
                graphs=graphs,
                **cls.parse_card(content),
            )
