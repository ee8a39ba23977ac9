# @package _global_
defaults:
  - override /model: narrow
  - override /data: scene

stage: multiview
