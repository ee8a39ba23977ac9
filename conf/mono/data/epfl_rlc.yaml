defaults:
  - /data/epfl_rlc@_here_
