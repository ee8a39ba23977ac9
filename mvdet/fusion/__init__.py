"""Finding people with no training: each camera's 2D boxes, fused on the floor."""
