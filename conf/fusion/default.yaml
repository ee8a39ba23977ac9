# See mvdet/fusion/settings.py.
