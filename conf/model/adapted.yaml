# @package _global_
# The fast model, for the labels of a teacher. Chosen on Terrace's last training frames.
defaults:
  - fast
  - _self_

model:
  widths: [32, 96, 128]    # of 64, 128 and 256: a third of the arithmetic
trainer:
  epochs: 12               # 18 are no better
  lr: 0.0025
  freeze_stem: true        # its gradients take a quarter of a step
