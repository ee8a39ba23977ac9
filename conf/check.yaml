# Verify a rig: draw its calibration on its pictures, and compare the cameras. Exits 1 on a fault.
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
