defaults:
  - /data/mot@_here_
