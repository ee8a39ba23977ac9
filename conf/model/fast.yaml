# @package _global_
# Chosen on stretches of Terrace's training frames.
model:
  sampler: map
  backbone: resnet18.a1_in1k
  depth: 3    # up to layer3
  blocks: 1
  head: pooled
  hidden: [64, 32]
  grid_convs: true
  samples: 8
  person_height: 75
  cell: 0.125
  margin: 3
  nms: {kind: ground, radius: 0.4}
trainer:
  epochs: 18
  optimizer: adamw
  lr: 0.0015
  weight_decay: 0.02
  one_cycle: true
  focal: 2
  single_view: 0.5
  validation: 0.2
  freeze: false
  validation_frames: 60
  train_on_validation: 0.28
sampling:
  jitter: true
