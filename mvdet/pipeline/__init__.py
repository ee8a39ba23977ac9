"""From footage to people, tracks and events; and from those to files."""
