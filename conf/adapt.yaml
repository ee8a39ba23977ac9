defaults:
  - adapt_defaults
  - data: scene
  - model: fast
  - fusion: default
  - _self_

trainer:
  extra_epochs: 12
