# @package _global_
defaults:
  - override /model: narrow
  - override /data: terrace

stage: multiview
