# @package _global_
defaults:
  - override /model: fast
  - override /data: wildtrack

stage: multiview
model:
  cell: 0.1
