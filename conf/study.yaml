defaults:
  - study_defaults
  - data: scene
  - model: deepmcd
  - _self_
