"""The size of a standing person, in metres. Every other height is stated against this one."""

PERSON_HEIGHT = 1.75
"""Of the cylinder that stands for a person. Checkpoints are trained on it, so it cannot change."""
PERSON_WIDTH = 0.55
"""With arms and a bag."""
HEIGHT_SPREAD = 0.1
"""One standard deviation, among adults."""

PRIOR_HEIGHT = PERSON_HEIGHT - 0.03
"""Fusion's guess before it has seen a box. Its other constants were tuned with this one."""
PAPER_HEIGHT = PERSON_HEIGHT - 0.05
"""The semantic paper's, for what follows that paper to the letter."""
TALL_HEIGHT = PERSON_HEIGHT + HEIGHT_SPREAD
"""A cylinder of this height holds the heads of most people."""

MATCH_RADIUS = 0.5
"""Within which the field takes a detection to be of a labelled person: about a body's width."""
