defaults:
  - /data/pets@_here_
