defaults:
  - train_defaults
  - mono/data: caltech
  - data: epfl_rlc
  - model: deepmcd
  - experiment: null
  - _self_
