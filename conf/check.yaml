# Verify a rig: draw its calibration, and compare the cameras. Exits 1 unless it passes.
#
#   mvdet check data.path=scene.yaml
#   mvdet check data.path=scene.yaml people=false
defaults:
  - run
  - method
  - data: scene
  - _self_

people: true    # compare where and when the cameras see people; this runs the 2D detector
bursts: 4       # stretches of the footage to compare on, each of 12 frames half a second apart
