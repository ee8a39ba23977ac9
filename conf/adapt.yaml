# Train the fast model on footage that has no labels: fusion labels it, and the model learns.
#
#   mvdet adapt data.path=scene.yaml
#   mvdet adapt data.path=scene.yaml frames=400 start=1000 stop=90000
#   mvdet adapt data.path=scene.yaml init=other_site.ckpt
defaults:
  - run
  - recipe
  - method
  - data: scene
  - model: fast
  - _self_

frames: 240    # the most frames to label; the last tenth only measures agreement with the teacher
