defaults:
  - serve_defaults
  - data: scene
  - fusion: default
  - refine: null
  - _self_
