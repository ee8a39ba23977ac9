# Write the fast model and a rig's geometry as one ONNX file.
#
#   mvdet export checkpoint=model.ckpt data.path=scene.yaml
defaults:
  - run
  - data: scene
  - _self_

checkpoint: ???
threshold: null    # for the metadata; default: the one chosen in training
other_site: false  # export a checkpoint that was trained at another site
