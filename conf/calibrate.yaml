defaults:
  - calibrate_defaults
  - _self_
