defaults:
  - detector: default
  - fusion: default
  - _self_

device: auto       # cpu, cuda or cuda:1
precision: auto    # bf16 where the hardware has it, else fp32
start: 0           # the first frame number
stop: null         # the frame number before which to end
step: 1            # take every step-th frame
