"""COCO detectors. Each takes one RGB picture, at the scale given, and finds its people."""

import hashlib
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn

from mvdet.backends.hardware import uses_bf16
from mvdet.backends.hub import load_pretrained
from mvdet.detections import Array, Boxes
from mvdet.errors import InputError
from mvdet.fusion.detectors.cache import Cache
from mvdet.fusion.detectors.int8_backbone import Int8Backbone
from mvdet.geometry.camera import GREY
from mvdet.models.backbones import load_weights
from mvdet.runtime.settings import Precision

LOWEST_SCORE = 0.05
"""Boxes are kept down to this, so that another threshold needs no new pass."""
_SOUND_IN_INT8 = "facebook/detr-resnet-50"
"""Its boxes have been compared with those in floating point. Other models' have not."""
_NORM_EPSILON = 1e-5
"""That of the transformers library's frozen batch norms, which do not state it."""


def _fold_frozen_norms(model: nn.Module) -> None:
    """Each into the convolution before it. On their own, they take over half of DETR's time."""
    for parent in list(model.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and type(norm).__name__.endswith("FrozenBatchNorm2d"):
                frozen = norm.state_dict()
                conv.weight, conv.bias = nn.utils.fuse_conv_bn_weights(
                    *(conv.weight, conv.bias, frozen["running_mean"], frozen["running_var"]),
                    *(getattr(norm, "eps", _NORM_EPSILON), frozen["weight"], frozen["bias"]),
                )
                setattr(parent, name, nn.Identity())


class BoxNetwork:
    def __init__(self, model: nn.Module, device: torch.device, precision: Precision) -> None:
        self.bf16 = uses_bf16(device, precision)
        digest = hashlib.sha256(f"{type(model).__name__} {self.bf16}".encode())
        for tensor in model.state_dict().values():
            digest.update(tensor.flatten().view(torch.uint8).numpy().data)
        self.identity = digest.digest()
        """Changes with the weights, whatever their name."""
        self.model: Any = model.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.device = device

    def _run(self, image: Array) -> tuple[dict[str, Any], list[int]]:
        """Boxes, scores and labels, and the labels that mean a person."""
        raise NotImplementedError

    def __call__(self, image: Array) -> Boxes:
        with torch.inference_mode(), torch.autocast(self.device.type, torch.bfloat16, self.bf16):
            found, people = self._run(np.ascontiguousarray(image))
        boxes, scores, labels = (
            found[key].double().cpu().numpy() for key in ("boxes", "scores", "labels")
        )
        return Boxes(boxes, scores)[np.isin(labels, people) & (scores >= LOWEST_SCORE)]


class HubDetector(BoxNetwork):
    def __init__(
        self, name: str, device: torch.device, precision: Precision, cache: Cache | None = None
    ) -> None:
        model, self.processor = load_pretrained("AutoModelForObjectDetection", name)
        classes = model.config.id2label
        self.people = [int(i) for i in classes if classes[i].lower() in ("person", "pedestrian")]
        if not self.people:
            raise InputError(f"the model '{name}' has no class named 'person'")
        super().__init__(model, device, precision)
        self.identity += self.processor.to_json_string().encode()
        patch = getattr(model.config, "patch_size", 1)
        self._patch = patch if isinstance(patch, int) else max(patch)
        if self._patch > 1:
            self.identity += b"padded"
        _fold_frozen_norms(model)
        if name == _SOUND_IN_INT8 and device.type == "cpu" and precision == "auto":
            self.identity += b"int8"
            encoder = model.model.backbone
            encoder.model = Int8Backbone(encoder.model, self.identity, cache)
        for layer in model.modules():
            if self.bf16 and isinstance(layer, nn.Conv2d | nn.Linear):
                layer.bfloat16()  # Else autocast rounds the weights anew for each picture.

    def _run(self, image: Array) -> tuple[dict[str, Any], list[int]]:
        # A model that was trained at one fixed size gets that size.
        fixed = bool(self.processor.size.get("height"))
        if not fixed:
            image = _padded(image, self._patch)
        inputs = self.processor(images=image, do_resize=fixed, return_tensors="pt")
        outputs = self.model(**inputs.to(self.device))
        outputs.logits = outputs.logits.float()
        outputs.pred_boxes = outputs.pred_boxes.float()
        found = self.processor.post_process_object_detection(
            outputs, LOWEST_SCORE, [image.shape[:2]]
        )
        return found[0], self.people


def _padded(image: Array, patch: int) -> Array:
    """A model that cuts patches drops what is left over, and gives boxes as shares of the rest."""
    below, right = (-side % patch for side in image.shape[:2])
    return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=GREY)


class FasterRCNN(BoxNetwork):
    def __init__(self, weights: str, device: torch.device) -> None:
        from torchvision.models import detection

        model = detection.fasterrcnn_resnet50_fpn_v2(weights=None, box_detections_per_img=300)
        load_weights(model, weights, detection.FasterRCNN_ResNet50_FPN_V2_Weights.COCO_V1)
        super().__init__(model, device, "fp32")  # Its anchors lose whole pixels in bf16.

    def _run(self, image: Array) -> tuple[dict[str, Any], list[int]]:
        return self.model([torch.from_numpy(image).to(self.device).permute(2, 0, 1) / 255])[0], [1]
