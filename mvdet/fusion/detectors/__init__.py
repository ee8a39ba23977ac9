"""Where 2D boxes come from: a COCO detector, or the user's files."""
