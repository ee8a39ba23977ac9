# See mvdet/refinement/settings.py.
defaults:
  - /refine_defaults@_here_
