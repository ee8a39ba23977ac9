# @package _global_
# The fast model with fewer channels. Chosen on Terrace's last training frames.
defaults:
  - fast
  - _self_

model:
  widths: [32, 96, 128]    # of 64, 128 and 256: a third of the arithmetic
