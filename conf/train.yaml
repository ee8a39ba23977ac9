# Train a model on labelled data, then score it on the test split.
#
#   python train.py                        DeepMCD: Caltech, then EPFL-RLC, both from data/
#   python train.py model=fast             the same two stages, with the fast model
#   python train.py experiment=deepmcd_demo     the same on rendered miniatures, with no download
#   python train.py -m model.depth=11,15,20,23 sampling.positive_ratio=0.5,0.33,0.25
#   mvdet train experiment=terrace data.path=DIR      also: wildtrack, multiviewx, pets, demo
#   mvdet train experiment=scene data.path=scene.yaml init=model.ckpt
#   mvdet train experiment=terrace data.path=DIR out=run resume=true
#
# Add --cfg to any command to see every setting.
defaults:
  - run
  - recipe
  - mono: default
  - mono/data: caltech
  - data: epfl_rlc
  - model: deepmcd
  - _self_
  - experiment: null
  - override hydra/hydra_logging: disabled
  - override hydra/job_logging: none

stage: auto        # both, mono or multiview; auto is both, or multiview when `init` is given
test_frames: null  # the most whole frames to test on; null is all
score_seen: false  # also test on frames that `init` was trained on
miniatures: null   # render stand-ins for both data sets first: {clips, frames, labelled}
