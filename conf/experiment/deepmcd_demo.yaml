# @package _global_
# The paper's two stages at a size for two cores, on rendered stand-ins, from random weights.
miniatures: {clips: 4, frames: 2000, labelled: 6}
weights: random
model:
  depth: 11
  crop: {size: 48}
  hidden: [256, 128]
mono:
  trainer: {epochs: 4, steps_per_epoch: 80, optimizer: adamw, lr: 0.001, one_cycle: true}
  sampling: {jitter: true}
  test_images: 4
trainer:
  epochs: 12
  optimizer: adamw
  lr: 0.0006
  weight_decay: 1
  one_cycle: true
