"""GoogLeNet. Depths count the modules of the Torch7 port, whose stem is 1 to 10."""

from collections import OrderedDict

from torch import nn
from torchvision.models import GoogLeNet, GoogLeNet_Weights

from mvdet.models.backbones import Trunk, checked_depth, load_weights
from mvdet.models.spec import ModelSpec

# torchvision has 5 modules for the stem, then one for each depth up to 21. Depth 22 is the
# average pool, and 23 flattens it.
_DEPTHS = range(10, 24)


def build(spec: ModelSpec, weights: str | None) -> Trunk:
    depth = checked_depth(spec, _DEPTHS)
    network = GoogLeNet(aux_logits=False, init_weights=False)
    load_weights(network, weights, GoogLeNet_Weights.IMAGENET1K_V1)
    layers = OrderedDict(list(network.named_children())[: min(depth, 21) - 5])
    return Trunk(nn.Sequential(layers), ((0.5,) * 3, (0.5,) * 3), pool=depth > 21)
