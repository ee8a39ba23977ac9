# DeepMCD's studies of a trained model, each as a table and a plot.
#
#   mvdet study study=views checkpoint=F data=epfl_rlc     accuracy, ROC and AUC per subset of views
#   mvdet study study=tree checkpoint=F data=epfl_rlc      a tree's top features, counted per view
#   mvdet study study=nms checkpoint=F data=epfl_rlc       the metrics against the NMS threshold
#   mvdet study study=folds checkpoint=F data=pets         as it is, then fine-tuned over folds
#
# With a fast checkpoint, add model=fast for its training settings.
defaults:
  - run
  - recipe
  - data: scene
  - model: deepmcd
  - _self_

study: ???
checkpoint: ???
folds: 5
test_frames: null    # the most whole frames to score, per fold; null is all
score_seen: false    # also score frames that the checkpoint was trained on
