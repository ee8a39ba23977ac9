"""Finding people with no training: 2D boxes, fused on the floor and refined against masks."""
