# @package _global_
defaults:
  - override /model: fast
  - override /data: pets

stage: multiview
model:
  cell: 0.2
