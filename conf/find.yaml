defaults:
  - method
  - tracker: default
  - _self_

method: model      # model (needs `checkpoint`) or fusion (needs no training)
checkpoint: null
threshold: null    # default: the one chosen in training, or fusion.threshold
track: false       # give people identities
mot: false         # also write each camera's tracks in MOTChallenge format
video: false       # write video.mp4
occupancy: false   # write each frame's per-cell probabilities
report: true       # write report.html
