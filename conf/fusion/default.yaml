rule: evidence    # weigh each box's edges, and what the other cameras should have seen
radius: 3         # R1: metres within which two boxes may seed one person
threshold: 0.4    # the score from which a person counts
