# @package _global_
defaults:
  - override /model: fast
  - override /data: scene

stage: multiview
model:
  widths: [32, 96, 128]    # of 64, 128 and 256: a third of the arithmetic
