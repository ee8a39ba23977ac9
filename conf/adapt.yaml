defaults:
  - adapt_defaults
  - data: scene
  - model: adapted
  - fusion: default
  - _self_
