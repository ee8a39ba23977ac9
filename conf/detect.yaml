# Find people in footage, or in live streams.
#
#   mvdet detect checkpoint=model.ckpt data.path=scene.yaml
#   mvdet detect checkpoint=model.ckpt data.path=scene.yaml track=true video=true
#   mvdet detect method=fusion data.path=scene.yaml start=0 stop=500 step=5
#   mvdet detect method=fusion data.path=scene.yaml refine=semantic refine.masks=background
#   mvdet detect checkpoint=model.ckpt data.path=scene.yaml out=run resume=true
defaults:
  - run
  - find
  - data: scene
  - refine: null
  - _self_

resume: false      # go on from where the run in `out` stopped
other_site: false  # run a checkpoint that was trained at another site
