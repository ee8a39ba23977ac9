defaults:
  - /data/scene@_here_
