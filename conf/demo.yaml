# Render a scene, train on it, score the model on new people, and draw what it finds.
#
#   mvdet demo
#   mvdet demo data.cameras=6 data.people=20 out=my-demo
defaults:
  - run
  - recipe
  - data: rendered
  - model: fast
  - _self_
  - experiment: demo

stage: multiview
