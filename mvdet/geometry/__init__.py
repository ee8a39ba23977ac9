"""Cameras, the floor and what lies between them, in NumPy. See docs/formats.md for the axes."""
