defaults:
  - adapt_defaults
  - data: scene
  - model: fast
  - fusion: default
  - _self_
