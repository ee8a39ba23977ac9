defaults:
  - /trainer@trainer: default
  - /sampling@sampling: default
  - _self_

trainer:
  epochs: 10
  optimizer: sgd
  lr: 0.005
  freeze: false
sampling:
  input_dropout: true
  negatives_per_frame: 24
test_images: null    # score the miss rate on this many images; null is all
nms_overlap: 0.6     # among the proposals, as a share of the smaller box
