defaults:
  - trainer: default
  - sampling: default
  - _self_

init: null             # a checkpoint to start from
weights: pretrained    # the backbone's first weights: pretrained, random, or a local file
seed: 0
resume: false          # go on with the killed run in `out`

augment:                    # for training on whole frames
  flip: 0                   # chance, per view
  scale: 0.2                # natural logarithm of the largest zoom
  shift: 0.08               # share of the picture
  rotation: 3               # degrees
  colour: 0.3
  calibration_noise: 0.9    # degrees by which a camera may seem turned
  drop_cameras: 0.35        # chance that some cameras are left out
  occluders: 4              # the most that are placed in 3D
  crowd: 0.5                # chance that another frame's people are added
  sigma: 0.18               # metres; the width of the target around each person
