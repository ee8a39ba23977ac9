# @package _global_
defaults:
  - override /model: fast
  - override /data: multiviewx

stage: multiview
model:
  cell: 0.1
