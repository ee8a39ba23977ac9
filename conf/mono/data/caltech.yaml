defaults:
  - /data/caltech@_here_
