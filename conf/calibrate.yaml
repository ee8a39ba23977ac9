defaults:
  - calibrate_defaults
  - data: scene
  - _self_
