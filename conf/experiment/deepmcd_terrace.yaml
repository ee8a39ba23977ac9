# @package _global_
# The paper's two stages on real pictures, at a size for two cores: PETS view 1, then Terrace.
# The multi-view settings were chosen on the last 60 of Terrace's training frames.
defaults:
  - override /mono/data: pets
  - override /data: terrace

model:
  backbone: resnet18.a1_in1k
  depth: 2
  crop: {size: 64, narrow: 70}
  hidden: [256, 128]
  nms: {kind: ground, radius: 0.4}
mono:
  trainer:
    epochs: 5
    steps_per_epoch: 140
    optimizer: adamw
    lr: 0.001
    weight_decay: 0.05
    one_cycle: true
  sampling: {jitter: true, mined_frames: 5}
trainer:
  epochs: 8
  steps_per_epoch: 100
  optimizer: adamw
  lr: 0.0003
  weight_decay: 5
  one_cycle: true
  validation_frames: 50
