defaults:
  - check_defaults
  - data: scene
  - _self_
