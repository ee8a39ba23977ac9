# Find a camera's pose from pixels whose floor positions are known.
#
#   mvdet calibrate points=north.csv frames=north.mp4
#   mvdet calibrate points=north.csv size=[1920,1080]
#   mvdet calibrate points=north.csv intrinsics=camera_info.yaml
defaults:
  - run
  - _self_

points: ???         # a CSV with the header u,v,x,y: pixels, and metres on the floor
intrinsics: null    # a calibration with K; without one, the focal length and distortion are found too
camera: null        # its name, if that file holds several
frames: null        # the picture, video or folder that the pixels are from
size: null          # or just its [width, height]
