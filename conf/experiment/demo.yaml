# @package _global_
defaults:
  - override /model: fast
  - override /data: rendered

stage: multiview
trainer:
  epochs: 4
