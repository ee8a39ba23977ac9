# Score a method on a test split, or score files of results.
#
#   mvdet evaluate checkpoint=model.ckpt data=terrace data.path=DIR track=true
#   mvdet evaluate method=fusion data=pets data.path=DIR refine=semantic refine.masks=background
#   mvdet evaluate detections=detections.csv labels=labels.csv
#   mvdet evaluate data=caltech data.path=DIR detections=DIR/res/ACF++
defaults:
  - run
  - find
  - data: scene
  - refine: null
  - _self_

detections: null     # a CSV, or a folder of Caltech result files, to score instead of a method
labels: null         # a CSV; default: the labels of `data`
radius: 0.5          # metres within which a detection matches a label
track_radius: 1.0    # the same for IDF1, MOTA and HOTA
score_seen: false    # also score frames that the checkpoint was trained on
