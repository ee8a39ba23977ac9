defaults:
  - export_defaults
  - data: scene
  - _self_
