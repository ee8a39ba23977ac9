# @package _global_
# The paper's two stages on real pictures, at a size for two cores: PETS view 1, then Terrace.
defaults:
  - override /mono/data: pets
  - override /data: terrace

model:
  backbone: resnet18.a1_in1k
  depth: 3
  crop: {size: 64}
  hidden: [256, 128]
  nms: {kind: ground}
mono:
  data: {views: [1]}
  trainer: {epochs: 3, steps_per_epoch: 100}
  test_images: 20
trainer:
  epochs: 20
  lr: 0.0003
  one_cycle: true
sampling:
  hard_negatives: none
