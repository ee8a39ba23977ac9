"""Pictures for people: frames with boxes, floor maps, charts and the report."""
