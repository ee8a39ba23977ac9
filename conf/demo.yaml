defaults:
  - demo_defaults
  - data: rendered
  - model: fast
  - experiment: demo
  - _self_
