# @package _global_
# The paper's two stages at a size for two cores, on rendered stand-ins, from random weights.
miniatures: {clips: 4, frames: 500, labelled: 6}
weights: random
model:
  depth: 11
  crop: {size: 48}
  hidden: [256, 128]
mono:
  trainer: {epochs: 4, steps_per_epoch: 180, batch_size: 32, optimizer: adamw, lr: 0.002, one_cycle: true}
  sampling: {jitter: true, mined_frames: 2}
trainer:
  epochs: 6
  optimizer: adamw
  lr: 0.0006
  weight_decay: 1
  one_cycle: true
