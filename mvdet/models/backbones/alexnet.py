"""AlexNet. Depths count torchvision's modules: 1 to 13 are `features`; 18 and 21 end fc6, fc7."""

from torch import nn
from torchvision.models import AlexNet, AlexNet_Weights

from mvdet.models.backbones import Trunk, checked_depth, load_weights
from mvdet.models.spec import ModelSpec

_DEPTHS = (3, 6, 8, 10, 13, 18, 21)


def build(spec: ModelSpec, weights: str | None) -> Trunk:
    depth = checked_depth(spec, _DEPTHS)
    network = AlexNet()
    load_weights(network, weights, AlexNet_Weights.IMAGENET1K_V1)
    layers = [*network.features, network.avgpool, nn.Flatten(), *network.classifier][:depth]
    return Trunk(nn.Sequential(*layers))
