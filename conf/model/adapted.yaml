# @package _global_
# The fast model, for the labels of a teacher. Chosen on Terrace's last training frames.
defaults:
  - narrow
  - _self_

trainer:
  epochs: 12               # 18 are no better
  lr: 0.0025
  freeze_stem: true        # its gradients take a quarter of a step
