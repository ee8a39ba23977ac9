# @package _global_
defaults:
  - override /model: fast
  - override /data: terrace

stage: multiview
