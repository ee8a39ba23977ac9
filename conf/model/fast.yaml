# @package _global_
model:
  sampler: map           # Psi runs once per picture
  backbone: resnet18.a1_in1k
  depth: 3               # up to layer3
  blocks: 1              # blocks kept of each ResNet stage; null keeps all
  levels: 2              # the last feature maps, which are merged
  channels: 48           # of the merged map
  samples: 8             # points up each cylinder's axis
  embedding: 32          # Q
  head: pooled           # any number and order of cameras; or concat, which is tied to their names
  hidden: [64, 32]
  grid_convs: true
  person_height: 75      # pixels; the input size follows from this and the rig
  input_size: null       # or fix it: [width, height]
  cell: 0.125            # metres
  margin: 3              # cells past the area's edge, so that people just outside stay outside
  nms:
    kind: ground
    radius: 0.4          # metres

trainer:
  epochs: 18
  optimizer: adamw
  lr: 0.0015
  weight_decay: 0.02
  one_cycle: true
  focal: 2
  single_view: 0.5
  validation: 0.2
  freeze: false
  validation_frames: 60
  absorb: 0.28
sampling:
  jitter: true
