# @package _global_
defaults:
  - override /model: fast
  - override /data: scene

stage: multiview
