# For mvdet.Pipeline, which is no command.
defaults:
  - fusion: default
  - refine: null
  - _self_
